"""The course's model without its convolution: the embeddings go straight to the encoder."""

from scratchnmt.layers import Identity
from scratchnmt.models import Luong


class NoConvolution(Luong):
    def __init__(self, config):
        super().__init__(config)
        self.conv, self.conv_norm = Identity(), Identity()
