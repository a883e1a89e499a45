"""What goes round the model: finding it in a line, teaching its slots, and putting it back."""
