"""Each value of the student's beside ours, in the order of the forward pass.

With each go the values that known mistakes would give in its place. The causes say what happened,
and never how to write it.
"""

from collections.abc import Iterator

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.course.comparison import Comparison, agrees, any_layout, fitted
from scratchnmt.course.recording import COMBINE, CONFIG, KEYS, TARGET, VOCAB, Run, Seen
from scratchnmt.course.reference import Reference, softmax

H, KEPT = CONFIG.hidden_size, 1 - CONFIG.dropout
NEGLIGIBLE = -30.0  # a score below this is as good as minus infinity


def halves_swapped(x: Array) -> Array:
    return np.roll(x, H, axis=-1)


def encoder_values(run: Run, ours: Reference) -> Iterator[Comparison]:
    encoder, returned = run.call("encoder"), run.returned("encode")
    inside = ours.inside.T[:, :, None]
    delayed = np.pad(ours.embedded, ((1, 0), (0, 0), (0, 0)))
    yield Comparison(
        1,
        "the encoder's input",
        any_layout(encoder.input(), ours.x),
        ours.x,
        "Check the source's embedding, the convolution's padding, and the axes on either side.",
        {
            "The embeddings reach the encoder without the convolution.": ours.embedded,
            "The convolution pads both ends, so that each window lies one piece too early.": (
                ours.convolved(delayed)[:-1]
            ),
            "A ReLU follows the convolution, which has no activation.": np.maximum(ours.x, 0),
        },
        inside,
    )
    states = ours.h_enc.swapaxes(0, 1)
    unpacked = ours.encoded(np.full_like(ours.lengths, len(states)))[0]
    yield Comparison(
        1,
        "the encoder's output",
        any_layout(encoder.output(), states),
        states,
        "Check the lengths that go with the batch, and which axis the LSTM takes for time.",
        {"The batch is not packed, so the backward direction reads the padding.": unpacked},
        inside,
    )
    passed_on = returned.output().otherwise(any_layout(run.call(KEYS).input(), ours.h_enc))
    yield Comparison(
        1,
        "enc_hiddens",
        passed_on.otherwise(any_layout(encoder.output(), ours.h_enc)),
        ours.h_enc,
        "It should hold the encoder's output, unchanged but for the order of its axes.",
        {
            "The two directions are swapped.": halves_swapped(ours.h_enc),
            "It was reshaped, which moves no numbers, where its axes should be exchanged.": (
                states.reshape(ours.h_enc.shape)
            ),
        },
        ours.inside[:, :, None],
    )
    parts = ("hidden state", "h_projection"), ("cell", "c_projection")
    for own, (part, layer) in enumerate(parts):
        final, other_final = ours.final[own], ours.final[1 - own]
        other_part, other_layer = parts[1 - own]
        yield Comparison(
            3 + own,
            f"the decoder's first {part}",
            returned.output(1 + own)
            .otherwise(run.call("decoder").input(1 + own))
            .otherwise(run.call(layer).output()),
            ours.initial[own],
            f"Check how the two directions' last {part}s are joined, sentence by sentence.",
            {
                "The two directions are swapped. The course's code has the forward one first, "
                "although the handout does not.": ours.project(layer, halves_swapped(final)),
                f"It is made with the wrong projection, {other_layer}.": (
                    ours.project(other_layer, final)
                ),
                f"It is made from the encoder's last {other_part}.": ours.project(
                    layer, other_final
                ),
                f"This is the decoder's first {other_part}.": ours.initial[1 - own],
                "The directions were joined by reshaping, which mixes the sentences.": (
                    ours.project(layer, np.vstack(np.hsplit(final, 2)).reshape(final.shape))
                ),
            },
        )


def lstm_values(run: Run, ours: Reference, t: int) -> Iterator[Comparison]:
    step, call = ours.steps[t], run.call("decoder", t)
    before = ours.steps[max(t - 1, 0)]
    mistakes = {
        "Its two parts are in the wrong order. The course's beam search puts the embedding first, "
        "so this model would train, and then translate nonsense.": [step.o_prev, step.y],
        "o_prev is stale: it is not the output of the step before.": [step.y, before.o_prev],
        "o_prev is the decoder's hidden state, not its output.": [step.y, step.state_prev[0]],
        "o_prev is taken before the tanh.": [step.y, before.v],
        "o_prev is taken before the dropout.": [step.y, np.tanh(before.v)],
        "The decoder is given the piece that it is meant to predict.": (
            [ours.matrix(TARGET)[ours.target[t + 1]], step.o_prev]
        ),
    }
    yield Comparison(
        5,
        "Ybar_t",
        call.input(),
        np.hstack([step.y, step.o_prev]),
        "Check the target's embedding, the loop over time, and o_prev.",
        {cause: np.hstack(parts) for cause, parts in mistakes.items()},
    )
    for own, part in enumerate(["hidden state", "cell"]):
        yield Comparison(
            5,
            f"the {part} given to the decoder",
            call.input(1 + own),
            step.state_prev[own],
            "The decoder should be given the state that the step before left.",
            {
                "The state is stale: each step starts from the first one.": ours.initial[own],
                "The hidden state and the cell have changed places.": step.state_prev[1 - own],
            },
        )
    hint = "The decoder's input is right, so check the layer's kind and its sizes."
    yield Comparison(5, "dec_hidden", call.output(), step.state[0], hint, {})


def masked_scores(run: Run, ours: Reference, t: int) -> Seen:
    """The e_t that `step` returns, with the padding as the softmax saw it: a mask may come late."""
    given = run.attention_softmax(t).input()
    seen = run.returned("step", t).output(3).otherwise(given)
    e, late = (fitted(x.value, ours.inside) for x in (seen, given))
    if e is None:
        return seen
    e = e if late is None else np.where(ours.inside, e, late)
    return Seen(np.where(e < NEGLIGIBLE, -np.inf, e), given.place)


def attention_values(run: Run, ours: Reference, t: int) -> Iterator[Comparison]:
    step = ours.steps[t]
    yield Comparison(
        6,
        "e_t",
        masked_scores(run, ours, t),
        step.e,
        "Check the product of the query with the keys, and the mask.",
        {
            "The padding scores 0, not minus infinity. The mask is missing, or fills with 0.": (
                np.where(ours.inside, step.e, 0)
            ),
            "The mask is inverted: it hides the sentence.": np.where(ours.inside, -np.inf, 0),
            "Attention's query is the decoder's cell, not its hidden state.": (
                ours.attention_scores(step.state[1])
            ),
            "Attention's query is the hidden state from before this step.": (
                ours.attention_scores(step.state_prev[0])
            ),
            "The scores are scaled, which in this model they are not.": step.e / H**0.5,
        },
    )
    yield Comparison(
        7,
        "alpha_t",
        run.attention_softmax(t).output(),
        step.alpha,
        "It should be a softmax of e_t over each sentence's positions.",
        {
            "The softmax runs over the batch, not over a sentence's positions.": softmax(step.e, 0),
            "The softmax runs over an axis of length 1.": np.ones_like(step.e),
        },
    )


def parts_of_u(run: Run, t: int, hidden_first: bool) -> tuple[Seen, Seen]:
    """The attention output and the hidden state within the input of W_u."""
    u, where = run.call(COMBINE, t).input()
    if u is None:
        return Seen(), Seen()
    a, h = (u[..., H:], u[..., :H]) if hidden_first else (u[..., :-H], u[..., -H:])
    return Seen(a, where), Seen(h, where)


def step_output(run: Run, t: int) -> Seen:
    """o_t, as `step` returns it or else as W_vocab receives it."""
    stacked, where = run.call(VOCAB).input()
    late = Seen(stacked[t], where) if stacked is not None and t < len(stacked) else Seen()
    return run.returned("step", t).output(2).otherwise(late)


def step_values(run: Run, ours: Reference, t: int) -> Iterator[Comparison]:
    step, combine = ours.steps[t], run.call(COMBINE, t)
    yield from lstm_values(run, ours, t)
    keys = any_layout(run.call(KEYS).output(), ours.keys)
    inside = ours.inside[:, :, None]
    if keys.value is not None and not agrees(keys.value, ours.keys, inside):
        hint = "att_projection should be applied to enc_hiddens."
        yield Comparison(6, "enc_hiddens_proj", keys, ours.keys, hint, {}, inside)

    a, h = parts_of_u(run, t, ours.hidden_first)
    if not agrees(a.value, step.a):  # there are many right ways to a right a_t
        yield from attention_values(run, ours, t)
    if run.trial.training and not agrees(a.value, step.a) and not agrees(h.value, step.state[0]):
        yield Comparison(10, "the input of W_u", combine.input(), step.u, "", {})
    hint = "It should be the mean of enc_hiddens, weighted by alpha_t, on its way into U_t."
    projected = np.einsum("bs,bsh->bh", step.alpha, ours.keys)
    yield Comparison(
        8, "a_t", a, step.a, hint, {"It averages the keys, not the states.": projected}
    )
    yield Comparison(
        9,
        "the decoder's part of U_t",
        h,
        step.state[0],
        "It should be this step's hidden state.",
        {
            "It is the decoder's cell, not its hidden state.": step.state[1],
            "It is the hidden state from before this step.": step.state_prev[0],
        },
    )
    yield Comparison(10, "V_t", combine.output(), step.v, "Check the layer's kind.", {})

    kept, tanh = step.o != 0, np.tanh(step.v)
    mistakes = {"The tanh is missing.": step.v, "A ReLU stands for the tanh.": step.v.clip(0)}
    if run.trial.training:
        mistakes = {
            "Dropout is missing: in training mode, nothing is dropped here.": tanh,
            "Dropout comes before the tanh, and belongs after it.": np.tanh(step.v * kept / KEPT),
            "Dropout has PyTorch's default rate, 0.5, not the model's.": tanh * kept / 0.5,
            "Dropout is applied twice.": tanh * kept / KEPT**2,
        }
    hint = "Only a tanh and then dropout should follow V_t."
    yield Comparison(11, "O_t", step_output(run, t), step.o, hint, mistakes)


def loss_values(run: Run, ours: Reference) -> Iterator[Comparison]:
    projection = run.call(VOCAB)
    hidden = np.stack([step.state[0] for step in ours.steps])
    yield Comparison(
        12,
        "combined_outputs",
        projection.input(),
        ours.outputs,
        "It should hold every step's output, with time as the first axis.",
        {"It holds the decoder's hidden states, not its outputs.": hidden},
    )
    yield Comparison(12, "the logits", projection.output(), ours.logits, "Check the layer.", {})
    hint = "It should be a log-softmax over the vocabulary."
    yield Comparison(12, "P", run.call("log_softmax").output(), ours.log_p, hint, {})
    yield Comparison(
        13,
        "the scores",
        Seen(run.scores),
        ours.scores,
        "Each should be the sum of the log-probabilities of the true next pieces.",
        {"The target's padding is counted.": ours.gold.sum(0), "The sign is wrong.": -ours.scores},
    )


def comparisons(run: Run, ours: Reference) -> Iterator[tuple[int | None, Comparison]]:
    """Each comes with its step of the decoder, counted from 1, or with None."""
    yield from ((None, comparison) for comparison in encoder_values(run, ours))
    for t in range(len(ours.steps)):
        yield from ((t + 1, comparison) for comparison in step_values(run, ours, t))
    yield from ((None, comparison) for comparison in loss_values(run, ours))
