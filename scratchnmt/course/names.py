"""What the CS224N assignment's `state_dict` calls each parameter of the `luong` model."""

RECURRENT = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")

COURSE_NAMES: dict[str, str] = {
    "model_embeddings.source.weight": "source_words.embedding.weight",
    "model_embeddings.target.weight": "target_words.embedding.weight",
    "post_embed_cnn.weight": "conv.weight",
    "post_embed_cnn.bias": "conv.bias",
    **{f"encoder.{name}_l0": f"encoder.rnn.rightward.{name}" for name in RECURRENT},
    **{f"encoder.{name}_l0_reverse": f"encoder.rnn.leftward.{name}" for name in RECURRENT},
    "h_projection.weight": "h_projection.weight",
    "c_projection.weight": "c_projection.weight",
    **{f"decoder.{name}": f"decoder.{name}" for name in RECURRENT},
    "att_projection.weight": "attention.key_projection.weight",
    "combined_output_projection.weight": "combine.weight",
    "target_vocab_projection.weight": "output.projection.weight",
}
"""The course's name to ours. The two tensors have the same shape and layout."""
