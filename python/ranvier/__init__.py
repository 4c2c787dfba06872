"""Fast dense, 1-D convolutional and recurrent neural networks on a CPU."""

from ranvier import layers
from ranvier.layers import Activation, Add, AveragePool1D, BatchNorm, Concatenate, Conv1D, Dense, Divide, Dropout, Embedding, Flatten, GRU, GlobalAveragePool1D, GlobalMaxPool1D, GlobalStdPool1D, Input, LSTM, Layer, LayerNorm, LeakyReLU, MaxPool1D, Multiply, RNN, Repeat, Reshape, Sigmoid, Slice, Subtract, Tensor, Threshold, Transpose, UpSample1D
from ranvier.history import History
from ranvier.losses import CrossEntropy, Huber, Quantile
from ranvier.model import Model, Sequential
from ranvier.optimizers import SGD, Adam, AdamW, RMSprop
from ranvier.runtime import info, set_threads, threads
from ranvier.schedules import Cosine, OneCycle, StepDecay
from ranvier.storage import load
from ranvier.stream import Stream

__version__ = info()["version"]

__all__ = ["Activation", "Adam", "AdamW", "Add", "AveragePool1D", "BatchNorm", "Concatenate", "Conv1D", "Cosine", "CrossEntropy", "Dense", "Divide", "Dropout", "Embedding", "Flatten", "GRU", "GlobalAveragePool1D", "GlobalMaxPool1D", "GlobalStdPool1D", "History", "Huber", "Input", "LSTM", "Layer", "LayerNorm", "LeakyReLU", "MaxPool1D", "Model", "Multiply", "OneCycle", "Quantile", "RMSprop", "RNN", "Repeat", "Reshape", "SGD", "Sequential", "Sigmoid", "Slice", "StepDecay", "Stream", "Subtract", "Tensor", "Threshold", "Transpose", "UpSample1D", "info", "layers", "load", "set_threads", "threads"]
