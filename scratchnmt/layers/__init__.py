"""The layers, each with a hand-written backward pass and a note under derivations/."""

from scratchnmt.layers.additive_attention import AdditiveAttention
from scratchnmt.layers.attention import Attention, DotAttention
from scratchnmt.layers.base import Identity, Layer, Parameter
from scratchnmt.layers.bidirectional import Bidirectional
from scratchnmt.layers.consistency import Consistency
from scratchnmt.layers.conv1d import Conv1d
from scratchnmt.layers.cross_attention import CrossAttention
from scratchnmt.layers.cross_entropy import CrossEntropy
from scratchnmt.layers.dropout import Dropout
from scratchnmt.layers.embedding import Embedding
from scratchnmt.layers.feedforward import FeedForward
from scratchnmt.layers.gates import GatedFeedForward, SwishFeedForward
from scratchnmt.layers.gru import GRU
from scratchnmt.layers.layer_norm import LayerNorm
from scratchnmt.layers.linear import Linear
from scratchnmt.layers.low_rank import LowRank, LowRankEmbedding
from scratchnmt.layers.lstm import LSTM
from scratchnmt.layers.maxout import Maxout
from scratchnmt.layers.positions import Positions
from scratchnmt.layers.recurrent import Recurrent
from scratchnmt.layers.relative_attention import RelativeAttention, RelativePositions
from scratchnmt.layers.rms_norm import RMSNorm
from scratchnmt.layers.rotary import RotaryAttention
from scratchnmt.layers.scaled_attention import ScaledAttention
from scratchnmt.layers.self_attention import SelfAttention
from scratchnmt.layers.weights import Weights

__all__ = [
    "GRU",
    "LSTM",
    "AdditiveAttention",
    "Attention",
    "Bidirectional",
    "Consistency",
    "Conv1d",
    "CrossAttention",
    "CrossEntropy",
    "DotAttention",
    "Dropout",
    "Embedding",
    "FeedForward",
    "GatedFeedForward",
    "Identity",
    "Layer",
    "LayerNorm",
    "Linear",
    "LowRank",
    "LowRankEmbedding",
    "Maxout",
    "Parameter",
    "Positions",
    "RMSNorm",
    "Recurrent",
    "RelativeAttention",
    "RelativePositions",
    "RotaryAttention",
    "ScaledAttention",
    "SelfAttention",
    "SwishFeedForward",
    "Weights",
]
