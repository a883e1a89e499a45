"""Models in and out: from the Hugging Face Hub, and to transformers and CTranslate2."""
