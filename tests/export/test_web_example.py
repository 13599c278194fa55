"""The example page, driven in headless Chromium with a file for a microphone."""

import shutil

import numpy as np
import pytest
import soundfile

from experiments.common import browser

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(bool(browser.missing()), reason=f"needs {' and '.join(browser.missing())}"),
]

# Whatever the page sends to the loudspeakers also goes to `heard`, as the RMS of 128 samples.
LISTEN = """
window.heard = [];
const connect = AudioNode.prototype.connect;
AudioNode.prototype.connect = function (target, ...rest) {
  if (target instanceof AudioDestinationNode) {
    window.tap = this.context.createScriptProcessor(4096, 1, 1);
    tap.onaudioprocess = ({ inputBuffer }) => {
      for (let at = 0; at < 4096; at += 128) {
        const level = Math.hypot(...inputBuffer.getChannelData(0).subarray(at, at + 128));
        if (level > 1e-9) heard.push(level / Math.sqrt(128));
      }
    };
    connect.call(connect.call(this, tap), target);
  }
  return connect.call(this, target, ...rest);
};
"""
DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture(scope="module")
def site(exported, recording, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    noisy = folder / "noisy.wav"
    soundfile.write(noisy, recording[0], 48_000)
    fakes = "--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"
    with (
        browser.serving(folder) as address,
        browser.chromium(*fakes, f"--use-file-for-fake-audio-capture={noisy}") as chromium,
    ):
        shutil.copy(exported, folder)
        yield chromium, address, noisy


@pytest.fixture
def page(site):
    """The page, once it is ready. It must throw nothing, and only fetch its own files."""
    chromium, address, _ = site
    requests, errors = [], []
    with chromium.new_context(viewport={"width": 860, "height": 760}) as context:
        context.set_default_timeout(120_000)
        context.add_init_script(LISTEN)
        context.on("request", requests.append)
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.goto(address)
        page.get_by_text("Ready.").wait_for()
        yield page
    assert not errors
    assert {request.method for request in requests} == {"GET"}
    assert all(request.url.removeprefix("blob:").startswith(address) for request in requests)


def check_the_switch(page, samples):
    """Over one round of the sentence, the pauses get far quieter and the speech does not."""
    levels = []
    for cleaned in (True, False):
        page.get_by_role("switch").set_checked(cleaned)
        page.evaluate("() => { heard.length = 0; }")
        page.wait_for_function("count => heard.length > count", arg=100 + samples / 128)
        heard = page.evaluate("() => heard")
        levels.append(20 * np.log10(np.quantile(heard[100:], [0.1, 0.95])))
    pauses, speech = levels[0] - levels[1]
    assert pauses < -10
    assert abs(speech) < 4


def test_a_dropped_file_is_cleaned_as_the_stream_does(page, site, recording, tmp_path):
    page.evaluate(DROP, ["<b>talk.wav", list(site[2].read_bytes())])
    page.get_by_text("Cleaned <b>talk.wav.").wait_for()
    with page.expect_download() as download:
        page.get_by_role("link").click()
    download.value.save_as(tmp_path / "saved.wav")
    saved, rate = soundfile.read(tmp_path / "saved.wav")
    assert rate == 48_000
    np.testing.assert_allclose(saved, recording[1], atol=2 / 2**15)
    page.locator("audio").evaluate("player => { player.loop = true; return player.play(); }")
    check_the_switch(page, len(saved))
    page.screenshot(path=tmp_path / "file.png")


def test_the_microphone_is_cleaned_until_it_is_stopped(page, recording, tmp_path):
    page.get_by_role("button", name="Start the microphone").click()
    check_the_switch(page, len(recording[0]))
    page.screenshot(path=tmp_path / "microphone.png")
    page.get_by_role("button", name="Stop the microphone").click()
    page.wait_for_timeout(1000)
    count = page.evaluate("() => heard.length")
    page.wait_for_timeout(500)
    assert page.evaluate("() => heard.length") == count


def test_a_file_that_is_not_sound_is_named_and_the_page_goes_on(page, site):
    page.evaluate(DROP, ["notes.txt", list(b"no sound")])
    page.get_by_text("notes.txt: ").wait_for()
    assert page.get_by_role("link").is_hidden()
    page.locator("#file").set_input_files(site[2])
    page.get_by_text("Cleaned noisy.wav.").wait_for()
