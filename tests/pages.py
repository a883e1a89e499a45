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
    box = page.locator(selector).bounding_box()
    return bool(box) and 0 <= box["y"] <= page.viewport_size["height"] - box["height"] + 1
