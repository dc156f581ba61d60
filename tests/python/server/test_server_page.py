"""The page at /, in headless Firefox. Each test leaves screenshots in its temporary folder."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
import soundfile
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from inputs.synthetic_speech import RATE, speak
from pictures import noise
from served import Server, wait_until
from tiny_vision import Reference, question

# The file input has been given the file, since a script cannot read one by its path.
DRAG = """
const [type, input] = arguments;
const dataTransfer = new DataTransfer();
dataTransfer.items.add(input.files[0]);
document.body.dispatchEvent(new DragEvent(type, {dataTransfer, bubbles: true, cancelable: true}));
"""
# Firefox empties a ClipboardEvent that a script makes.
PASTE = """
const clipboardData = new DataTransfer();
clipboardData.items.add(arguments[0].files[0]);
document.activeElement.dispatchEvent(Object.assign(new Event("paste", {bubbles: true}), {clipboardData}));
"""
# Each request is kept, and its answer is written by feed().
FED_ANSWERS = """
window.requests = [];
window.fetch = async (_, {body, signal}) => {
  requests.push(JSON.parse(body));
  return new Response(new ReadableStream({start(stream) {
    signal.onabort = () => stream.error(signal.reason);
    const event = (content) =>
      `: waiting\\n\\ndata: ${JSON.stringify({choices: [{delta: {content}}]})}\\n\\n`;
    window.feed = (text) => (text ? stream.enqueue(new TextEncoder().encode(event(text))) : stream.close());
  }}));
};
"""
MARKDOWN = """# Sorting

Use **`sorted`**, as [the manual](https://example.org/a) says:

```python
names = sorted(people, key=lambda person: person.name)  # <b>stable</b>, and a line too long for a phone
```

| Function | In place |
|---|--:|
| `sorted` | no |

3. one
   - *two*

> <script>alert(1)</script> [a](javascript:alert(1)) ![b](/icon.svg) <img src=x onerror=alert(1)>
"""
CANNED_ANSWER = "window.fetch = async () => new Response(arguments[0])"
WATCH_POLICY = """
new ReportingObserver((reports) => console.error(reports), {buffered: true}).observe();
"""
NEW_INPUT = """
const input = Object.assign(document.createElement("input"), {type: "file", hidden: true});
return document.body.appendChild(input);
"""


@pytest.fixture(scope="module")
def browser():
    program, driver = shutil.which("firefox"), shutil.which("geckodriver")
    assert program and driver, "Firefox or its driver is missing: run the tests through ./dev"
    options = webdriver.FirefoxOptions()
    options.binary_location = os.path.realpath(program)
    options.enable_bidi = True
    options.add_argument("--headless")
    # It may reach nothing but the server, whose address needs no look-up.
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    options.set_preference("layout.css.prefers-color-scheme.content-override", 0)  # dark
    # Its package brings no GTK, and does not look for the one beside it.
    variables = os.environ | {"LD_LIBRARY_PATH": str(Path(driver).parents[1] / "lib")}
    with webdriver.Firefox(options, webdriver.FirefoxService(driver, env=variables)) as running:
        running.set_window_size(1100, 800)
        running.complaints = []
        running.script.add_javascript_error_handler(running.complaints.append)
        running.script.add_console_message_handler(running.complaints.append)
        yield running


class Page:
    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder

    def __getitem__(self, selector):
        return wait_until(lambda: self.browser.find_elements(By.CSS_SELECTOR, selector))[-1]

    def type(self, selector, text):
        wait_until(self[selector].is_displayed)
        self[selector].clear()
        self[selector].send_keys(text, Keys.ENTER)

    def finished(self, entries):
        return self[f"article:nth-child({entries})[aria-busy=false]"]

    def shoot(self, name):
        self.browser.save_screenshot(self.folder / f"{name}.png")


@pytest.fixture
def page(browser, real_server, tmp_path):
    browser.get(real_server.url)
    browser.execute_script(WATCH_POLICY)
    opened = Page(browser, tmp_path)
    opened.type("#key", "wrong")
    wait_until(lambda: "not accepted" in opened["#hint"].text)
    opened.shoot("key")
    opened.type("#key", real_server.client.api_key)
    wait_until(opened["#prompt"].is_displayed)
    yield opened
    browser.execute_script("sessionStorage.clear()")
    assert browser.complaints == []


def test_chat_and_transcription(page, real_server, tmp_path):
    page.shoot("welcome")
    page.type("#prompt", "What is the capital of France?")
    assert "Paris" in page.finished(2).text
    assert re.fullmatch(r"\d+ tokens · [\d.]+ tokens/s · first after \d+ ms", page[".assistant .speed"].text)

    clip = tmp_path / "park.wav"
    soundfile.write(clip, speak("The weather is very nice today, and we are going to the park."), RATE)
    holder = page.browser.execute_script(NEW_INPUT)
    holder.send_keys(str(clip))
    page.browser.execute_script(DRAG, "dragover", holder)
    assert page["#drop"].is_displayed()
    page.browser.execute_script(DRAG, "drop", holder)
    assert re.search("going to the park.*real time", page.finished(4).text, re.DOTALL)

    page.type("#prompt", "Now tell me a very long story about it.")
    wait_until(lambda: len(page["article:nth-child(6) .text"].text) > 150)
    page.shoot("streaming")
    page["#stop"].click()
    assert page.finished(6).text.endswith("Stopped")
    real_server.wait_until_idle()

    (tmp_path / "notes.txt").write_text("no sound")
    page["#file"].send_keys(str(tmp_path / "notes.txt"))
    assert "not audio" in page.finished(8).text
    page.browser.set_window_size(500, 900)
    page.shoot("narrow")


def test_markup_stays_text(page, real_server):
    markup = "<b>bold</b> <img src=icon.svg> &amp;"
    delta = {"reasoning_content": markup, "content": markup}
    page.browser.execute_script(CANNED_ANSWER, f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n")
    page.type("#prompt", markup)
    page.finished(2)
    page[".assistant summary"].click()
    assert [page[part].text for part in (".user .text", ".assistant .text", ".reasoning")] == [markup] * 3
    assert page.browser.find_elements(By.CSS_SELECTOR, "#log p *") == []
    page.shoot("reasoning")
    with real_server.open("/") as response:
        assert response.getheader("Content-Security-Policy").startswith(
            "default-src 'none'; script-src 'self';"
        )


def test_markdown_as_it_streams_on_a_desktop_and_a_phone(page):
    browser = page.browser
    browser.execute_script(FED_ANSWERS)
    page.type("#prompt", "How do I sort?")
    cut = MARKDOWN.index("people")
    wait_until(
        lambda: browser.execute_script("return window.feed && (feed(arguments[0]), true)", MARKDOWN[:cut])
    )
    wait_until(lambda: page["pre code"].text == "names = sorted(")
    heading = page[".text h3"]
    browser.execute_script("for (const letter of arguments[0]) feed(letter); feed()", MARKDOWN[cut:])
    answer = page.finished(2)
    assert heading.text == "Sorting"  # it is still the same element
    assert "<b>stable</b>" in page["pre code"].text and page["figcaption"].text == "python"
    assert (page["td"].text, page[".text ol"].get_attribute("start"), page["ol ul em"].text) == (
        "no",
        "3",
        "two",
    )
    assert [link.get_attribute("href") for link in answer.find_elements(By.TAG_NAME, "a")] == [
        "https://example.org/a"
    ]
    assert "<script>" in page["blockquote"].text and not answer.find_elements(
        By.CSS_SELECTOR, "img, script, b"
    )
    assert browser.execute_script(
        "return performance.getEntriesByType('resource').every((e) => e.name.startsWith(origin))"
    )
    for name, width, height in [("phone", 360, 740), ("desktop", 1280, 900)]:
        browser.browsing_context.set_viewport(
            context=browser.current_window_handle, viewport={"width": width, "height": height}
        )
        page.shoot(name)
        assert browser.execute_script(
            "return [...document.querySelectorAll('html, main')].every((e) => e.scrollWidth <= e.clientWidth)"
        )


def test_settings_editing_retrying_and_keeping_by_keyboard(page):
    browser = page.browser
    browser.execute_script(FED_ANSWERS)

    def answer(number, text):
        wait_until(lambda: browser.execute_script("return requests.length") == number)
        browser.execute_script("feed(arguments[0]); feed()", text)
        wait_until(lambda: page["#send"].is_displayed() and page[".assistant .text"].text == text)
        return browser.execute_script("return requests.at(-1)")

    def press(*keys):
        browser.switch_to.active_element.send_keys(*keys)

    page["#show-settings"].send_keys(Keys.ENTER)
    press("Be brief.", Keys.TAB)
    press("0.5")
    page.shoot("settings")
    press(Keys.ENTER)
    page.type("#prompt", "One")
    first = answer(1, "A")
    assert (first["temperature"], first["messages"][0]) == (0.5, {"role": "system", "content": "Be brief."})
    page.type("#prompt", "Two")
    press(Keys.ESCAPE)
    assert page.finished(4).text == "Stopped"
    press(Keys.ARROW_UP)
    press(Keys.END, " more", Keys.ENTER)
    edited = answer(3, "B")
    assert [turn["content"] for turn in edited["messages"]] == ["Be brief.", "One", "A", "Two more"]
    page[".assistant .retry"].send_keys(Keys.ENTER)
    assert answer(4, "C") == edited

    def shown():
        return browser.execute_script(
            "return [...document.querySelectorAll('.text')].map((e) => e.textContent)"
        )

    browser.refresh()
    wait_until(lambda: shown() == ["One", "A", "Two more", "C"])
    page["#reset"].send_keys(Keys.ENTER)
    wait_until(lambda: shown() == [])
    browser.execute_script("document.querySelector('#chats a').click()")
    wait_until(lambda: len(shown()) == 4)
    browser.execute_script(
        "window.confirm = () => true; document.querySelector('#chats button').click(); localStorage.clear()"
    )
    wait_until(
        lambda: (
            browser.execute_script("return ![...document.links].some((a) => a.text === 'One')")
            and not shown()
        )
    )


def test_images_are_pasted_and_dropped(browser, ingot):
    reference, pictures = Reference("smolvlm", ingot.folder / "model"), [noise(60, 40), noise(30, 50, 1)]
    with Server(ingot.cache, reference.folder, "--context", 200) as server:
        browser.get(server.url)
        page = Page(browser, ingot.folder)
        wait_until(page["#attach-image"].is_displayed)
        for index, script in enumerate([PASTE, DRAG, PASTE]):
            pictures[index % 2].save(ingot.folder / f"{index}.png")
            holder = browser.execute_script(NEW_INPUT)
            holder.send_keys(str(ingot.folder / f"{index}.png"))
            browser.execute_script(script, *["drop"] * (script == DRAG), holder)
            page[f"#pictures button:nth-child({index + 1})"]
        page.shoot("attached")
        page["#pictures button"].click()  # which removes the last
        page.type("#prompt", "What?")
        start = reference.tokenizer.decode(
            reference.answer([question("What?", 2)], pictures, 4), skip_special_tokens=True
        )
        assert start.strip() and page.finished(2).text.startswith(start.strip())
        page.shoot("answered")
        assert [
            each.get_property("naturalWidth") for each in browser.find_elements(By.CSS_SELECTOR, ".user img")
        ] == [60, 30]
    assert browser.complaints == []
