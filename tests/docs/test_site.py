"""Builds the site as `make docs` does, and uses it in a real browser."""

import builtins
import functools
import html
import importlib
import re
import shutil
import subprocess
import sys
import threading
import traceback
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright
from sphinx.util.inventory import InventoryFile

import cudajit
from cudajit_bindings import LIBRARIES, driver, nvjitlink, runtime
from cudajit_bindings.nvrtc.options import OPTIONS
from tests.conftest import ROOT
from tests.docs.pages import article_of, links_in, signatures_in, text_of

PATIENCE = 60_000


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("site")
    shutil.copytree(ROOT / "docs", root / "docs", ignore=shutil.ignore_patterns("_build"))
    for beside in ROOT.iterdir():
        if beside.name != "docs":
            (root / beside.name).symlink_to(beside)  # The manual links to examples.
    command = [sys.executable, "-m", "sphinx", "-W", "-q", root / "docs", root / "html"]
    build = subprocess.run(command, capture_output=True, text=True)
    assert build.returncode == 0, build.stderr
    return root / "html"


@pytest.fixture(scope="module")
def inventory(site):
    return InventoryFile.loads((site / "objects.inv").read_bytes(), uri="").data


@pytest.fixture(scope="module")
def articles(site):
    """The HTML of each page without the theme's, by its path less the suffix."""
    paths = (path for path in site.rglob("*.html") if not path.parent.name.startswith("_"))
    return {str(path.relative_to(site).with_suffix("")): article_of(path) for path in paths}


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def address(site):
    handler = functools.partial(QuietHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None)
    if not executable:
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser, address):
    """Fails a test whose pages have a script error, or ask for anything from outside the site."""
    page = browser.new_page(base_url=address, viewport={"width": 1400, "height": 900})
    page.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE)
    faults = []
    page.on("pageerror", faults.append)
    page.route(
        lambda url: not url.startswith(address),
        lambda route: (faults.append(route.request.url), route.abort()),
    )
    yield page
    page.close()
    assert not faults


def entry(page, name):
    return page.locator(f'dl:has(> dt[id="cudajit.driver.{name}"])')


def search(page, words):
    page.goto("index.html")
    page.get_by_placeholder("Search").fill(words)
    page.keyboard.press("Enter")
    page.locator("ul.search > li > a").first.click()


def test_search_for_a_function_and_follow_a_link(page):
    search(page, "cuLaunchKernelEx")
    function = entry(page, "cuLaunchKernelEx")
    expect(function.locator("> dt")).to_be_in_viewport()
    expect(function).to_contain_text("CUresult cuLaunchKernelEx(")
    function.get_by_role("link", name="CUlaunchConfig.gridDimX").first.click()
    expect(page).to_have_url(re.compile(r"types\.html#cudajit\.driver\.CUlaunchConfig\.gridDimX"))
    expect(page.locator("dt:target")).to_be_in_viewport()
    expect(page.locator("dt:target")).to_contain_text("gridDimX: int")


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("CUDA_ERROR_OUT_OF_MEMORY", "CUDA_ERROR_OUT_OF_MEMORY = 2"),
        ("700", "CUDA_ERROR_ILLEGAL_ADDRESS = 700"),
        ("-arch", "--gpu-architecture="),
        ("-lineinfo", "--generate-line-info"),
        ("--Ofast-compile=max", "max:"),
        ("to_device", "to_device("),
        ("kernel[grid, block]", "shared_bytes"),
    ],
)
def test_the_first_result_is_the_thing_itself(page, words, shown):
    search(page, words)
    expect(page.locator(":target")).to_contain_text(shown)
    expect(page.locator(":target")).to_be_in_viewport()


def last_line(function, *arguments, **named):
    """Of the traceback, or the first of the message if that has several."""
    with pytest.raises(cudajit.Error) as caught:
        function(*arguments, **named)
    return traceback.format_exception_only(caught.value)[0].splitlines()[0]


def test_a_pasted_fault_leads_to_its_status_and_on_to_the_manual(page, fake):
    fake.fail("cuInit", driver.CUDA_ERROR_ILLEGAL_ADDRESS)
    line = last_line(driver.cuInit, 0)
    assert "compute-sanitizer" in line
    search(page, line)
    expect(page.locator(":target")).to_contain_text("CUDA_ERROR_ILLEGAL_ADDRESS = 700")
    page.locator(":target + dd").get_by_role("link", name="Debugging").click()
    expect(page.locator("#when-a-kernel-faults")).to_be_visible()


@pytest.fixture
def first_results(page):
    """Asks the search page's own script, which is much quicker than typing and clicking."""
    page.goto("search.html")
    page.wait_for_function("Search.hasIndex()")
    script = """(texts) => Object.fromEntries(texts.map((text) => {
        const [page, , anchor] = Search._performSearch(...Search._parseQuery(text)).pop() ?? [];
        return [text, page + anchor];
    }))"""
    return lambda texts: page.evaluate(script, list(texts))


def assert_lead_to(first_results, endings):
    found = first_results(endings)
    assert not {text: it for text, it in found.items() if not str(it).endswith(endings[text])}


def test_each_of_the_drivers_numbers_leads_to_its_status(first_results):
    assert_lead_to(first_results, {str(int(it)): f".{it.name}" for it in driver.CUresult})


def test_each_of_nvrtcs_options_leads_to_its_entry_in_both_spellings(first_results):
    endings = {
        name + "=1" * option.takes_value: f"nvrtc/options#option-{option.name.lstrip('-')}"
        for option in OPTIONS
        for name in filter(None, (option.name, option.short_name))
    }
    assert_lead_to(first_results, endings)


def test_whatever_else_is_pasted_leads_to_what_it_names(first_results):
    endings = {
        "CUDA error 719": ".CUDA_ERROR_LAUNCH_FAILED",
        "runtime 700": ".cudaErrorIllegalAddress",
        "nvrtc 6": ".NVRTC_ERROR_COMPILATION",
        "nvml error 3": ".NVML_ERROR_NOT_SUPPORTED",
        "-DTILE=32": "#option-define-macro",
        "--lineinfo": "#option-generate-line-info",
        "-lto": "nvjitlink/options#option-lto",
        "nvjitlink -arch=sm_90": "nvjitlink/options#option-arch",
        "-compress=false": "nvfatbin/options#option-compress",
        "-opt=3": "nvvm/compilation#option-opt",
        "cuMemAlloc_v2": "driver.cuMemAlloc",
        "stream.capture()": "Stream.capture",
        "Program": "cudajit/compile#cudajit.Program",
        "cumemalloc": "driver.cuMemAlloc",
        last_line(cudajit.compile, "wrong", arch=90): ".CompileError",
        last_line(cudajit.compile, "", arch=90, options=["--wrong"]): ".OptionError",
        last_line(nvjitlink.nvJitLinkCreate, ["-lto"]): ".NVJITLINK_ERROR_MISSING_ARCH",
    }
    assert_lead_to(first_results, endings)


def test_a_question_in_words_leads_to_the_manuals_page_on_it(first_results):
    pages = {
        "install": "installing",
        "pinned memory": "memory",
        "dynamic shared memory": "launching",
        "timing": "streams",
        "cooperative launch": "launching",
        "texture": "recipes",
    }
    found = first_results(pages)
    assert {text: place.partition("#")[0] for text, place in found.items()} == pages


def test_a_result_in_the_manual_opens_at_its_section(page):
    search(page, "compute-sanitizer fault")
    expect(page.locator(":target > h2")).to_contain_text("When a kernel faults")


@pytest.mark.skipif(not runtime.is_available("cudaGetErrorString"), reason="needs the runtime")
def test_an_error_line_of_pytorchs_leads_to_its_status(first_results):
    line = f"RuntimeError: CUDA error: {runtime.cudaGetErrorString(700)}"
    (found,) = first_results([line]).values()
    assert found.endswith((".cudaErrorIllegalAddress", ".CUDA_ERROR_ILLEGAL_ADDRESS"))


def test_the_sidebar_has_every_page_of_the_manual_and_opens_at_the_current_one(page):
    page.goto("reference/nvrtc/options.html")
    expect(page.locator(".sidebar-tree .current-page > a")).to_be_in_viewport()
    listed = page.locator(".sidebar-tree a").evaluate_all("all => all.map(it => it.pathname)")
    pages = [f"/{path.stem}.html" for path in ROOT.glob("docs/*.md") if path.stem != "index"]
    assert sorted(each for each in listed if "/reference/" not in each) == sorted(pages)


def test_tables_lists_and_code_are_shown_as_such(page):
    page.goto("reference/driver/mem.html")
    function = entry(page, "cuArray3DCreate")
    expect(function.locator("table thead th")).to_have_count(3)
    expect(function.locator("li li").first).to_contain_text("1D")
    expect(function.locator("pre").first).to_contain_text("typedef struct")


@pytest.mark.parametrize("path", ["driver/tensor_memory", "driver/occupancy", "nvrtc/options"])
def test_a_page_fits_a_phone(page, path):
    page.set_viewport_size({"width": 400, "height": 800})
    page.goto(f"reference/{path}.html")
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_group_has_a_page_and_each_name_is_in_the_inventory(site, inventory, library):
    package = importlib.import_module(f"cudajit_bindings.{library}")
    for group in package.GROUPS:
        page = (site / f"reference/{library}/{group}.html").read_text("utf-8")
        assert f"for CUDA {package.RELEASE}" in page and f"index.html#{library}-notice" in page
    listed = {name for names in inventory.values() for name in names}
    assert {f"cudajit.{library}.{name}" for name in package.__all__} <= listed
    index = html.unescape((site / f"reference/{library}/index.html").read_text("utf-8"))
    assert "Copyright" in package.NOTICE and package.NOTICE.strip() in index


def test_the_facade_and_the_options_are_in_the_inventory(inventory):
    listed = {name for names in inventory.values() for name in names}
    assert {f"cudajit.{name}" for name in cudajit.__all__} <= listed
    assert {f"nvrtc.{option.name}" for option in OPTIONS} <= listed


def test_every_link_within_the_site_leads_somewhere(site):
    pages = {path: path.read_text("utf-8") for path in site.rglob("*.html")}
    anchors = {path: {"", *re.findall(r' id="([^"]+)"', text)} for path, text in pages.items()}
    broken = set()
    for path, text in pages.items():
        for file, anchor in set(re.findall(r' href="(?!\w+:)([^"#?]*)[^"#]*#?([^"]*)"', text)):
            target = (path.parent / file).resolve() if file else path
            if not target.exists() or anchor not in anchors.get(target, {""}):
                broken.add((path.name, file, anchor))
    assert not broken


def test_every_name_that_a_docstring_links_to_is_a_link_on_the_site(site):
    names = "|".join(driver.__all__)
    for path in (site / "reference/driver").glob("*.html"):
        text = re.sub(r"<a .*?</a>", "", path.read_text("utf-8"), flags=re.DOTALL)
        assert not re.findall(rf'class="xref[^>]*><span class="pre">({names})\b', text), path.name


def test_a_built_in_type_is_not_linked_to_a_field_of_its_name(site):
    page = (site / "reference/driver/types.html").read_text("utf-8")
    assert re.search(r'<span class="pre">bytes</span></(?:em|span)>\s*<a class="headerlink', page)
    assert not re.search(r'\.bytes"[^>]*><span class="pre">bytes</span></a>', page)


def test_every_name_in_a_signature_is_pythons_or_links_to_an_entry_that_says_something(articles):
    signatures = [each for article in articles.values() for each in signatures_in(article)]
    assert len(signatures) > len(driver.__all__)
    unlinked = {(it.name, word) for it in signatures for word in it.unlinked}
    assert not {(name, word) for name, word in unlinked if not hasattr(builtins, word)}
    explained = {it.name for it in signatures if it.is_explained}
    targets = {address for it in signatures for address in it.links.values()}
    ours = {each for each in targets if not each.startswith("https://docs.python.org/3/")}
    assert {each.partition("#")[2] for each in ours} - explained == set()


@pytest.mark.parametrize("library", LIBRARIES)
def test_no_field_is_typed_any(articles, library):
    for path in (path for path in articles if path.startswith(f"reference/{library}/")):
        fields = (it for it in signatures_in(articles[path]) if it.kind == "attribute")
        assert not [it.name for it in fields if "Any" in it.links]


def test_no_entry_has_a_text_that_python_made_up(articles):
    for path, article in articles.items():
        assert not re.search(r"Alias for field|Call self as|Return self\[|Initialize self", article)
        if path.startswith("reference/cudajit/"):
            assert "\\" not in text_of(article), path


def test_launching_has_entries_as_it_is_written(page):
    page.goto("reference/cudajit/launch.html")
    brackets = page.locator('dl:has(> dt[id="cudajit.Kernel.__getitem__"])')
    expect(brackets).to_contain_text(
        re.compile(r"kernel\[\s*grid: Extent.*dynamic\s+shared", re.DOTALL)
    )
    brackets.locator("> dt").get_by_role("link", name="Launch", exact=True).click()
    call = page.locator(":target + dd dl.method").first
    expect(call).to_contain_text(re.compile(r"launch\(\*arguments.*is checked against", re.DOTALL))
    expect(page.get_by_text("is checked against")).to_have_count(1)


@pytest.mark.parametrize(
    ("path", "code", "target"),
    [
        ("compiling", "Program", "cudajit/compile.html#cudajit.Program"),
        ("compiling", "-lineinfo", "nvrtc/options.html#option-generate-line-info"),
        ("launching", "program[name]", "#cudajit.Program.__getitem__"),
        ("debugging", "status", "#cudajit.CudaError.status"),
        ("bindings", "cuMemAlloc_v2", "#cudajit.driver.cuMemAlloc"),
    ],
)
def test_the_manual_links_a_name(articles, path, code, target):
    assert links_in(articles[path])[code].endswith(target)


def test_the_manual_leaves_no_name_of_the_reference_unlinked(articles, inventory):
    paths = {path for names in inventory.values() for path in names if path.startswith("cudajit.")}
    names = {*paths, *driver.__all__, *(name for name in cudajit.__all__ if not name.islower())}
    # In that page's tables, a name may be another library's.
    for path in {path.stem for path in ROOT.glob("docs/*.md")} - {"migrating"}:
        text = re.sub(r"<(a|h\d)\b.*?</\1>", "", articles[path], flags=re.DOTALL)
        mentioned = map(text_of, re.findall(r"<code.*?</code>", text, re.DOTALL))
        assert not names & {code.partition("(")[0] for code in mentioned}, path


def test_another_librarys_name_is_not_linked_to_ours(articles):
    theirs = re.findall(r"<tr[^>]*><td>(.*?)</td>", articles["migrating"], re.DOTALL)
    assert len(theirs) > 40 and not [cell for cell in theirs if 'href="reference/' in cell]
