"""The PyTorch version of one of our models."""

import torch
from torch_models import Seq2Seq, build, our_names
from torch_transformer import transformer_twin

from scratchnmt.models import EncoderDecoder


def twin(ours: EncoderDecoder) -> Seq2Seq:
    """With a copy of its weights, on the CPU and in `eval` mode."""
    if ours.config.arch == "transformer":
        return transformer_twin(ours)
    values = {name: torch.from_dlpack(p.value.copy()) for name, p in ours.parameters().items()}
    model, names = build(ours.config), our_names(ours.config)
    model.to(next(iter(values.values())).dtype)
    model.load_state_dict({name: values[names.get(name, name)] for name in model.state_dict()})
    return model.eval()
