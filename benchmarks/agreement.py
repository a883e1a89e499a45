"""Check every loss and gradient of the three architectures against PyTorch's, in float64."""

import sys
from typing import Any

import numpy as np
from torch_models import our_names, tensors
from torch_twins import twin

from scratchnmt.layers import Weights
from scratchnmt.models import Loss, ModelConfig, build_model
from scratchnmt.text.batches import Batch, make_batch

TOLERANCE = 1e-9
SOURCE_VOCAB, TARGET_VOCAB = 23, 19
FORMS: dict[str, dict[str, Any]] = {
    "luong": {"arch": "luong"},
    "plain, both": {"arch": "plain"},
    "plain, context": {"arch": "plain", "decoder_input": "context"},
    "bahdanau": {"arch": "bahdanau"},
}
OPTIONS = {
    "encoder_layers": 3,
    "layer_norm": True,
    "tie_embeddings": True,
    "scale_embeddings": True,
}


def random_batch(source_lengths: list[int], target_lengths: list[int]) -> Batch:
    rng = np.random.default_rng(0)
    sources = [rng.integers(3, SOURCE_VOCAB, length) for length in source_lengths]
    return make_batch(sources, [rng.integers(3, TARGET_VOCAB, n) for n in target_lengths])


def differences(config: ModelConfig, smoothing: float, batch: Batch) -> dict[str, float]:
    """The largest absolute difference in the losses, and in each parameter's gradient."""
    model = build_model(config)
    Weights(model, np.float64).initialise(seed=1, uniform=0.5)
    loss = Loss(model, smoothing)
    losses, cache = loss.forward(batch, None)
    loss.backward(np.ones_like(losses), cache)

    theirs, names = twin(model), our_names(config)
    their_losses = theirs(*tensors(batch), smoothing)
    their_losses.sum().backward()
    their_grads = {names.get(name, name): p.grad for name, p in theirs.named_parameters()}

    found = {"losses": np.abs(losses - their_losses.detach().numpy()).max()}
    for name, parameter in model.parameters().items():
        expected = their_grads[name]  # None for a parameter that the loss does not use
        found[name] = np.abs(parameter.grad - (0 if expected is None else expected.numpy())).max()
    return found


def main() -> None:
    batches = random_batch([7, 1, 12, 4, 9], [5, 8, 0, 11, 3]), random_batch([6] * 3, [4] * 3)
    print(f"{'':30}{'losses':>9}{'gradients':>11}{'tensors':>9}")
    wrong = []
    for form, settings in FORMS.items():
        for label, options, smoothing in (form, {}, 0.0), (f"{form}, with options", OPTIONS, 0.1):
            sizes = {"embed_size": 11, "hidden_size": 8}
            config = ModelConfig(SOURCE_VOCAB, TARGET_VOCAB, **sizes | settings | options)
            found = [differences(config, smoothing, batch) for batch in batches]
            worst = {name: np.max([each[name] for each in found]) for name in found[0]}
            wrong += [f"{label}: {name}" for name, gap in worst.items() if not gap <= TOLERANCE]
            losses = worst.pop("losses")
            print(f"{label:30}{losses:9.1e}{np.max([*worst.values()]):11.1e}{len(worst):9}")
    if wrong:
        sys.exit("\n".join([f"These differ by more than {TOLERANCE:.0e}:", *wrong]))
    print(f"Every loss and gradient agrees with PyTorch's to {TOLERANCE:.0e}.")


if __name__ == "__main__":
    main()
