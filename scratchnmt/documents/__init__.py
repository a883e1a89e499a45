"""One file for each format of document. Nothing here knows of models."""
