import pytest
from browsers import BROWSERS, Page, launched


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request, tmp_path_factory):
    with launched(request.param, tmp_path_factory.mktemp("downloads")) as driver:
        yield driver


@pytest.fixture
def page(browser):
    yield (page := Page(browser))
    try:
        page.assert_no_faults()
    finally:
        browser.get("about:blank")
