// The threads of one call: a leader, which runs the call's own code, and helpers that wait for its tasks.
//
// There is no barrier. A task that no helper has begun is taken back by the leader, so a helper that has lost its core
// delays nobody unless it holds one. When waits of that kind add up, every team in the process works alone for a while.
// Which thread runs a task never changes a result.
#pragma once

#include <atomic>
#include <exception>

#include "ops/op.hpp"

namespace ranvier {

// The caller's say in a long call. `poll` runs on the calling thread about 20 times a second, and may throw.
class Supervisor {
 public:
  virtual ~Supervisor() = default;
  virtual void poll(Index steps_done) = 0;
};

class Team final : public Workers, public Watch {
 public:
  // Runs `lead` on this thread with up to `threads` - 1 helpers, and with denormals flushed on all of them.
  // `work` is about how many multiply-adds it will take. `supervisor` may be null.
  static void form(Index threads, double work, Supervisor* supervisor, Callback<Team&> lead);

  Index size() const override { return size_; }
  void run(Index count, Callback<Index> task) override;
  void check() override;

  Index steps_done = 0;

 private:
  struct Seat;
  explicit Team(Supervisor* supervisor) : supervisor_(supervisor) {}

  void lead_helpers(Index threads, Callback<Team&> lead);
  void serve(Seat& seat);
  void await(Seat& seat, std::int64_t posted_at);
  template <class Body>
  void attempt(const Body& body) noexcept;

  Supervisor* supervisor_;
  Seat* seats_ = nullptr;
  Index size_ = 1;
  std::int64_t next_poll_ = 0;
  alignas(64) std::atomic<bool> failed_{false};
  std::exception_ptr failure_;
};

}  // namespace ranvier
