"""From a corpus to the batches of each epoch: vocabularies, the cache and augmentation."""
