"""The little that runs in the visitor's browser: the page's style, and its answer to typing."""

import json

CSS = """
.gradio-container { max-width: 1280px !important; width: 100%; margin: auto }
.nav-holder { display: none !important }
#title { min-width: 16em !important }
.question input[role=combobox], .question input[role=listbox] { padding-right: 2em !important; text-overflow: ellipsis }
.question > button { align-self: center }
.panel-output:has(.pending) { opacity: .45; transition: opacity .2s .3s }
.panel-output .pending { opacity: 1 !important }
.chapters a { color: var(--link-text-color); text-decoration: underline; padding: 0 !important }
#chapter { max-width: 50em; margin: auto }
.lm { color: var(--body-text-color) }
.lm svg text { fill: var(--body-text-color) }
.lm .reading { opacity: .75 }
@media (max-width: 699px) {
  .gradio-container .app { padding: 12px !important }
  .html-container { padding: 0 !important }
}
"""

# After a pause in typing, press the button beside the box. A request for each key would swamp a classroom's server.
SCRIPT = """
document.addEventListener("input", event => {
  const question = event.target.closest(".question.live");
  if (!question || event.target.closest("[role=listbox], [role=combobox]")) return;
  clearTimeout(question.timer);
  question.timer = setTimeout(() => question.querySelector(":scope > button").click(), 700);
});
"""
# Gradio would confine its `css` to the content, and some of these rules are for the frame around that.
HEAD = f"<style>{CSS}</style><script>{SCRIPT}</script>"
MARK_LANGUAGE = "language => { document.documentElement.lang = language === 'English' ? 'en' : 'fr' }"


def within_bounds(bounds: list[tuple[float, float] | None]) -> str:
    """A function that holds each number to its bounds. On the way to 768, a visitor types nothing, then 7, then 76."""
    return f"""(...values) => {json.dumps(bounds)}.map((bound, index) =>
        bound ? Math.min(Math.max(Number(values[index]) || 0, bound[0]), bound[1]) : values[index])"""
