"""A page and an HTTP API for trained models. The manual: docs/serving.md."""
