"""The console in headless Chromium, driven by what a person sees and types."""
import os
import shutil
import subprocess

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service

from harness import WEIR, wait_for


def start_chromium():
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert browser and driver, "these tests need the packages chromium and chromium-driver"
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                 "disable-component-update", "disable-sync", "disable-dev-shm-usage", "no-proxy-server",
                 "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    options.ignore_local_proxy_environment_variables()
    return webdriver.Chrome(service=Service(driver), options=options)


class Page:
    def __init__(self, driver):
        self.driver = driver
        self.resize(1280, 900)

    def resize(self, width, height):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def prefer(self, scheme):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def open(self, server):
        self.driver.get(subprocess.check_output([WEIR, "console", "--data", server.data], text=True).strip())
        self.see("Messages in")

    def leave(self):
        """Returns the errors that the page met, other than requests that failed."""
        self.driver.execute_script("try { localStorage.clear(); sessionStorage.clear() } catch {}")
        self.driver.get("about:blank")
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"]

    def js(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def texts(self, selector):
        return self.js("[...document.querySelectorAll(arguments[0])].map((each) => each.innerText)", selector)

    def see(self, text, within="body"):
        try:
            wait_for(lambda: any(text in each for each in self.texts(within)), f"'{text}' in {within}")
        except AssertionError as failure:
            raise AssertionError(f"{failure}; the page says:\n{self.texts('body')[0]}") from None

    def click(self, label):
        """A visible link, button or topic, by its label or else its text."""
        def attempt():
            found = self.js("""[...document.querySelectorAll('a, button:enabled, .row .name, .entry strong')]
                .find((each) => each.offsetWidth && (each.ariaLabel ?? each.innerText) === arguments[0])""",
                            label)
            try:
                return found and not found.click()
            except StaleElementReferenceException:
                return False
        wait_for(attempt, f"something called '{label}'")

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def press_control(self, key):
        ActionChains(self.driver).key_down(Keys.CONTROL).send_keys(key).key_up(Keys.CONTROL).perform()

    def tab_to(self, selector):
        wait_for(lambda: self.texts(selector), selector)
        for _ in range(60):
            if self.js("document.activeElement.matches(arguments[0])", selector):
                return
            self.press(Keys.TAB)
        raise AssertionError(f"Tab does not reach {selector}")

    def sql(self):
        return wait_for(lambda: self.js("document.querySelector('textarea')?.value"), "the editor")

    def write_sql(self, text):
        self.sql()
        self.js("document.querySelector('textarea').select()")
        self.js("document.querySelector('textarea').focus()")
        self.driver.execute_cdp_cmd("Input.insertText", {"text": text})
