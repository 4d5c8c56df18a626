"""Ties a test to the blocks that it has to run."""

import functools

import pytest

from support.docs import blocks

FOLLOWED = set()


def follows(name, *headings):
    """The test has to take each step under those headings, or else on the whole page."""
    claimed = [block for block in blocks(name) if not headings or block.heading in headings]
    FOLLOWED.update(claimed)

    def decorate(test):
        @pytest.mark.parametrize("page", [name], indirect=True)
        @functools.wraps(test)
        def checked(page, **fixtures):
            test(page, **fixtures)
            assert claimed, f"{name} has no block under {headings}"
            assert [step for block in claimed for step in page.left_out(block)] == []

        return checked

    return decorate
