"""The page's dictation in headless Firefox, with a recording in place of the microphone."""

from selenium.webdriver.common.by import By

from inputs.recordings import RATE, words_of
from meetings import say
from served import WHISPER, wait_until
from test_server_page import browser  # noqa: F401

SENTENCE = "Please close the door today."
ATTACH = """
const [samples, rate, model, done] = arguments;
navigator.mediaDevices.getUserMedia = async () => new MediaStream();
// Without a sound card, Firefox runs only an offline context.
window.AudioContext = class extends OfflineAudioContext {
  constructor() {
    super(1, samples.length + 2 * rate, rate);
  }
  createMediaStreamSource() {
    const buffer = new AudioBuffer({length: this.length, sampleRate: rate});
    buffer.getChannelData(0).set(samples, rate / 2);
    const player = new AudioBufferSourceNode(this, {buffer});
    player.start();
    return {connect: (node) => (player.connect(node), this.startRendering())};
  }
  close() {}
};
const button = Object.assign(document.createElement("button"), {id: "dictate", textContent: "Dictate"});
document.body.prepend(button);
window.heard = [];
import("./microphone.js").then(({attachMicrophone}) => done(attachMicrophone({
  button,
  model: () => model,
  apiKey: () => "sesame",
  onText: (text, isFinal) => isFinal && window.heard.push(text),
  onError: (error) => window.heard.push(error.message),
})));
"""


def test_the_button_dictates_until_it_is_pressed_again(browser, real_server):  # noqa: F811
    browser.get(real_server.url)
    browser.execute_async_script(ATTACH, say(SENTENCE).tolist(), RATE, WHISPER)
    button = browser.find_element(By.ID, "dictate")
    button.click()
    (heard,) = wait_until(lambda: browser.execute_script("return window.heard"))
    assert words_of(heard) == words_of(SENTENCE), heard
    assert button.get_attribute("aria-pressed") == "true"
    button.click()
    wait_until(lambda: button.get_attribute("aria-pressed") == "false")
    assert browser.execute_script("return window.heard") == [heard]
    real_server.wait_until_idle()
