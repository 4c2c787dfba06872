#include "engine/team.hpp"

#include <pthread.h>

#include <chrono>
#include <optional>
#include <thread>

#include "engine/threads.hpp"
#include "simd/processor.hpp"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace ranvier {
namespace {

// Times are nanoseconds.
constexpr std::int64_t kMicrosecond = 1000, kMillisecond = 1000 * kMicrosecond;
constexpr std::int64_t kSpin = 50 * kMicrosecond;       // a waiting thread then offers its core to others
constexpr std::int64_t kAwake = kMillisecond;           // and then sleeps
constexpr std::int64_t kHarmless = 400 * kMicrosecond;  // a longer wait means that a thread had lost its core
constexpr std::int64_t kPollEvery = 50 * kMillisecond;

std::int64_t now() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

// A leaky bucket: each stall pushes this time on by 20 times its length, so stalls can take a twentieth of the time.
std::atomic<std::int64_t> calm_at{0};

void note_wait(std::int64_t waited, std::int64_t time) {
  // One long pause, as when a process is suspended, is no sign of a crowd.
  if (waited > kHarmless) calm_at = std::max(calm_at.load(), time) + 20 * std::min(waited, 4 * kMillisecond);
}

bool crowded(std::int64_t time) { return calm_at.load(std::memory_order_relaxed) - time > 150 * kMillisecond; }

thread_local bool is_helper = false;

struct Abandoned : std::exception {};  // ends a task once another has failed

// Spins until `done`, and returns false if that took longer than a thread should stay awake.
template <class Done>
bool spin_until(const Done& done) {
  for (std::int64_t began = 0;;) {
    for (int turn = 0; turn < 64; ++turn) {
      if (done()) return true;
      simd::pause();
    }
    const std::int64_t time = now();
    if (began == 0) began = time;
    if (time - began > kAwake) return false;
    if (time - began > kSpin) std::this_thread::yield();
  }
}

}  // namespace

struct alignas(64) Team::Seat {
  enum State : int { kIdle, kPosted, kTaken, kDismissed };  // NOLINT(performance-enum-size): a futex is an int
  std::atomic<int> state{kIdle};
  std::optional<Callback<Index>> task;
  Index first = 0, count = 0, stride = 0;

  void post(State next) {
    state = next;
    state.notify_one();
  }

  bool claim(State next) {
    int posted = kPosted;
    return state.compare_exchange_strong(posted, next);
  }

  void work() const {
    for (Index at = first; task && at < count; at += stride) (*task)(at);
  }
};

template <class Body>
void Team::attempt(const Body& body) noexcept {
  try {
    body();
  } catch (...) {
    if (!failed_.exchange(true)) failure_ = std::current_exception();
  }
}

void Team::form(Index threads, double work, Supervisor* supervisor, Callback<Team&> lead) {
  constexpr double kOutlastsACrowd = 2e10;
  const simd::Denormals flush(simd::Denormals::kFlush);
  Team team(supervisor);
  if (threads > 1 && (work > kOutlastsACrowd || forced_slices() > 0 || !crowded(now()))) {
    team.lead_helpers(threads, lead);
  } else {
    lead(team);
  }
}

#ifdef _OPENMP
void Team::lead_helpers(Index threads, Callback<Team&> lead) {
  // A child of fork has none of OpenMP's threads, but would wait for them. So they end first, and both start anew.
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
  alignas(Seat) std::byte room[kMaxThreads * sizeof(Seat)];
  seats_ = reinterpret_cast<Seat*>(room);
  std::uninitialized_default_construct_n(seats_, threads);
  std::int64_t waiting_since = now();
  const auto stop_waiting = [&] {
    const std::int64_t time = now();
    note_wait(time - waiting_since, time);
  };
#pragma omp parallel num_threads(static_cast<int>(threads))
  if (omp_get_thread_num() == 0) {
    stop_waiting();
    size_ = omp_get_num_threads();
    attempt([&] { lead(*this); });
    for (Index seat = 1; seat < size_; ++seat) seats_[seat].post(Seat::kDismissed);
    waiting_since = now();
  } else {
    serve(seats_[omp_get_thread_num()]);
  }
  stop_waiting();
  seats_ = nullptr;
  if (failure_) std::rethrow_exception(failure_);
}
#else
void Team::lead_helpers(Index /*threads*/, Callback<Team&> lead) { lead(*this); }
#endif

void Team::serve(Seat& seat) {
  const simd::Denormals flush(simd::Denormals::kFlush);
  is_helper = true;
  while (seat.state != Seat::kDismissed) {
    if (!spin_until([&] { return seat.state != Seat::kIdle; })) seat.state.wait(Seat::kIdle);
    if (!seat.claim(Seat::kTaken)) continue;
    attempt([&] { seat.work(); });
    seat.state.store(Seat::kIdle, std::memory_order_release);
  }
  is_helper = false;
}

void Team::run(Index count, Callback<Index> task) {
  const std::int64_t posted_at = size_ > 1 && count > 1 ? now() : 0;
  const Index threads = posted_at == 0 || crowded(posted_at) ? 1 : std::min(count, size_);
  for (Index number = 1; number < threads; ++number) {
    Seat& seat = seats_[number];
    seat.task = task;
    seat.first = number;
    seat.count = count;
    seat.stride = threads;
    seat.post(Seat::kPosted);
  }
  attempt([&] {
    for (Index at = 0; at < count; at += threads) task(at);
  });
  for (Index number = 1; number < threads; ++number) await(seats_[number], posted_at);
  if (failed_) std::rethrow_exception(failure_);
}

void Team::await(Seat& seat, std::int64_t posted_at) {
  const auto idle = [&] { return seat.state.load(std::memory_order_acquire) == Seat::kIdle; };
  if (seat.state == Seat::kPosted && seat.claim(Seat::kIdle)) attempt([&] { seat.work(); });
  if (idle()) return;
  const std::int64_t began = now();
  for (bool done = spin_until(idle); !done; done = idle()) {
    attempt([&] { check(); });
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  // A wait no longer than the leader's own share still beats doing everything alone.
  const std::int64_t time = now();
  note_wait((time - began) - (began - posted_at), time);
}

void Team::check() {
  if (failed_) throw Abandoned{};
  if (is_helper || supervisor_ == nullptr) return;
  const std::int64_t time = now();
  if (next_poll_ != 0 && time >= next_poll_) {
    const simd::Denormals keep(simd::Denormals::kKeep);  // the user's code may run
    supervisor_->poll(steps_done);
  }
  if (time >= next_poll_) next_poll_ = time + kPollEvery;
}

}  // namespace ranvier
