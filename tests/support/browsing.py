"""Driving the demo in a browser."""

from playwright.sync_api import expect


def new_page(chromium, url, **options):
    """A new visitor's, which can reach nothing but the demo."""
    page = chromium.new_context(**{"viewport": {"width": 1280, "height": 900}} | options).new_page()
    page.context.route(lambda address: not address.startswith(url), lambda route: route.abort())
    page.goto(url)
    expect(page.locator("#welcome .stamp")).to_be_visible()
    return page


def open_tab(page, *names):
    """By their English names, whatever the page's language."""
    for name in names:
        page.locator(f'[role=tab][data-tab-id="{name}"]').click()


def box(page, label):
    return page.get_by_label(label, exact=True).locator("visible=true").first


def answer(page, panel):
    """Once it is up to date."""
    found = page.locator(f"#{panel}")
    expect(found).to_have_attribute("aria-busy", "false")
    return found
