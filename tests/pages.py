"""What the tests of the pages share."""

LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 740}


def cut_off(page, selector):
    """The text of each element that holds more than it shows."""
    return page.locator(selector).evaluate_all(
        """all => all
          .filter((e) => e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 1)
          .map((e) => e.textContent)"""
    )


def in_view(page, selector):
    """Whether an element lies on the screen, with nothing in front of it."""
    return page.locator(selector).first.evaluate(
        """(e) => [...e.getClientRects()].length > 0 && [...e.getClientRects()].every((box) =>
          [box.top + 2, box.bottom - 2].every((y) =>
            e.contains(document.elementFromPoint((box.left + box.right) / 2, y))))"""
    )
