"""The files of CS224N's assignment: reading, writing and checking them."""
