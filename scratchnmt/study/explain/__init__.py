"""One sentence's way through a trained model, as a web page. The manual: docs/explain.md."""

from scratchnmt.study.explain.explanation import Explanation, explain
from scratchnmt.study.explain.page import Page, render

__all__ = ["Explanation", "Page", "explain", "render"]
