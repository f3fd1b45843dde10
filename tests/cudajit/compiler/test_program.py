"""A Program: finding kernels by name, loading them, and travelling between processes."""

import copy
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import cudajit
from cudajit import driver as cu
from cudajit._compiler import names
from cudajit._compiler.cache import entries as cache
from tests.cudajit.compiler.support import (
    SAXPY,
    SAXPY_SIGNATURE,
    build,
    output_of,
    signatures,
    start_python,
)

STORED = Path(__file__).parent / "stored"
MANY = """
namespace a { __global__ void k(int) {} __global__ void only(int) {} }
namespace b { __global__ void k(float) {} }
__global__ void add(int*) {}
__global__ void add(float*) {}
template <class T> __global__ void scale(T) {}
template <auto V> __global__ void fill() {}
"""


@pytest.fixture(scope="module")
def many():
    return build(MANY, kernels=["scale<char>", "fill<3>", "fill<3u>"], cache=False)


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        ("a::k", "_ZN1a1kEi"),
        ("::b::k", "_ZN1b1kEf"),
        ("only", "_ZN1a4onlyEi"),
        ("k(float)", "_ZN1b1kEf"),
        ("add( float * )", "_Z3addPf"),
        ("_Z3addPi", "_Z3addPi"),
        ("scale", "_Z5scaleIcEvT_"),
        ("scale< char >", "_Z5scaleIcEvT_"),
        ("fill<3u>", "_Z4fillILj3EEvv"),
    ],
)
def test_names(many, name, symbol):
    assert name in many
    assert many.lowered_name(name) == symbol


def test_a_variable_answers_to_the_spellings_that_a_kernel_does():
    program = build("namespace a { __device__ int n, m; }", kernels="&a::n")
    assert {program.lowered_name(it) for it in ("&a::n", "a::n", "& ::a::n")} == {"_ZN1a1nE"}
    with pytest.raises(KeyError, match=r"a variable, list it: .*kernels=\['&a::m'\]"):
        program.lowered_name("&a::m")


def test_a_program_shows_what_it_holds():
    program = build(SAXPY)
    assert repr(program) == "<Program kernel.cu, cubin for sm_90: saxpy>"
    assert repr(program.signature("saxpy")) == f"<Signature {SAXPY_SIGNATURE}>"
    assert repr(build("", target="ptx")) == "<Program kernel.cu, ptx for compute_90: no kernels>"


def test_it_is_neither_made_directly_nor_indexed_by_number(many):
    with pytest.raises(TypeError, match=r"comes from cudajit\.compile"):
        cudajit.Program()
    with pytest.raises(TypeError, match="must be a str, not int"):
        many[0]


def test_a_kernel_without_a_signature_pickles():
    program = cudajit.link(build(SAXPY, options="-rdc=true").image, arch=90)
    assert pickle.loads(pickle.dumps(program)).signature("saxpy") is None


def test_each_listed_name_finds_its_own_kernel(many):
    assert len({many.lowered_name(name) for name in many}) == len(many.kernels) == 8
    assert {"a::k", "add(int*)", "scale<char>"} < set(many)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("k", "any of: a::k; b::k"),
        ("add", r"any of: add\(float\*\); add\(int\*\)"),
        ("nly", "no kernel nly. It has: a::k"),
        ("scale<int>", "kernels="),
    ],
)
def test_a_name_that_fits_none_or_several(many, name, message):
    with pytest.raises(KeyError, match=message):
        many[name]  # before any call of the driver


@pytest.mark.release
def test_it_is_loaded_once_in_each_context(fake):
    program = cudajit.compile(SAXPY)
    assert program.arch == "sm_90"
    assert fake.live("contexts") == 0
    with ThreadPoolExecutor(8) as pool:
        (kernel,) = set(pool.map(lambda _: program["saxpy"], range(32)))
    assert str(kernel.signature) == SAXPY_SIGNATURE
    assert fake.live("modules") == 1
    cudajit.Device(1).set_current()
    assert program["saxpy"] is not kernel
    cudajit.Device(0).set_current()
    assert program["saxpy"] is kernel
    assert fake.live("modules") == 2


def test_it_is_loaded_again_after_its_module_is_closed(fake):
    program = build(SAXPY)
    kernel = program["saxpy"]
    program.load().close()
    assert program["saxpy"] is not kernel
    assert fake.live("modules") == 1


def test_lto_ir_says_how_to_make_it_loadable():
    with pytest.raises(ValueError, match=r"cudajit\.link"):
        build(SAXPY, target="ltoir")["saxpy"]


def test_without_a_driver_the_error_says_to_name_an_architecture(tmp_path):
    code = f"""if True:
        import cudajit
        print(cudajit.compile({SAXPY!r}, arch="sm_90").target)
        try:
            cudajit.compile({SAXPY!r})
        except cudajit.LibraryNotFoundError as error:
            print(error.__notes__)
    """
    output = output_of(start_python(code, CUDAJIT_DRIVER_LIBRARY=str(tmp_path / "absent.so")))
    assert output.startswith("cubin\n")
    assert "arch='sm_90'" in output


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_it_pickles(many, protocol):
    assert pickle.loads(pickle.dumps(many, protocol))._contents == many._contents


def test_a_loaded_program_pickles_and_copies(fake):
    program = build(SAXPY)
    kernel = program["saxpy"]
    for other in (pickle.loads(pickle.dumps(program)), copy.deepcopy(program)):
        assert other["saxpy"].signature == kernel.signature


def test_a_worker_needs_no_nvrtc_to_open_it(tmp_path):
    (path := tmp_path / "saxpy.pickle").write_bytes(pickle.dumps(build(SAXPY)))
    code = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).signature('saxpy'))"
    worker = start_python(code, path, CUDAJIT_NVRTC_LIBRARY=str(tmp_path / "absent.so"))
    assert output_of(worker) == SAXPY_SIGNATURE


def test_a_later_format_is_refused_by_name(many):
    data = pickle.dumps(many).replace(b"cudajit program 2", b"cudajit program 9")
    with pytest.raises(ValueError, match=r"format 9.*upgrade cudajit"):
        pickle.loads(data)


def test_a_damaged_pickle_is_refused(many):
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(pickle.dumps(many).replace(b'"kernels"', b'"kernelz"'))


class TestFormat1:
    """These files were written from stored/kernels.cu. Never make them again: add new ones."""

    pickled, cached, made = "program-1.pickle", "cache-entry-1", ("ptx", "compute_75")

    def check(self, program):
        assert (program.name, program.target, program.arch) == ("kernels.cu", *self.made)
        assert signatures(program) == [
            "fill<short>(short*, short)",
            SAXPY_SIGNATURE,
            "shapes::mix(shapes::Pair, shapes::Mode, float2, bool, const int (*)[3])",
        ]
        assert program.lowered_name("fill<short>") == "_Z4fillIsEvPT_S0_"
        assert ".entry saxpy(" in program.ptx
        assert '"spare"' in program.log
        parameters = program.signature("mix").parameters
        assert [(p.name, p.type.kind, p.type.size, p.type.dtype) for p in parameters] == [
            ("pair", "struct", 16, None),
            ("mode", "enum", 1, "uint8"),
            ("point", "vector", 8, "float32"),
            ("flag", "bool", 1, "bool"),
            (None, "pointer", 8, None),
        ]
        row = parameters[-1].type.element
        assert (row.count, row.const, row.alignment, row.element.dtype) == (3, True, 4, "int32")

    def test_the_pickle_opens(self):
        self.check(pickle.loads((STORED / self.pickled).read_bytes()))

    def test_the_cache_entry_is_a_hit(self, cache_folder, monkeypatch, runs):
        cache_folder.mkdir(0o700)
        entry = shutil.copyfile(STORED / self.cached, cache_folder / ("1" * 64))
        entry.chmod(0o600)
        # A real key holds the identity of one machine's NVRTC.
        monkeypatch.setattr(cache, "entry_path", lambda request: str(entry))
        monkeypatch.chdir(STORED)
        self.check(build("kernels.cu"))
        assert runs == []


class TestFormat2(TestFormat1):
    pickled, cached, made = "program-2.pickle", "cache-entry-1-of-program-2", ("cubin", "sm_75")

    def check(self, program):
        super().check(program)
        fields = program.signature("mix").parameters[0].type.fields
        assert [(it.name, it.offset, it.type.size) for it in fields] == [
            ("tag", 0, 1),
            ("value", 8, 8),
        ]
        assert program.resources("saxpy").registers > 0


def test_a_flipped_bit_in_a_pickle_never_gives_another_program():
    program = build(SAXPY)
    good, state = pickle.dumps(program), program.__getstate__()
    start = good.index(state)
    for position in range(start, start + len(state), 7):
        damaged = bytearray(good)
        damaged[position] ^= 1 << position % 8
        try:
            assert pickle.loads(damaged).__getstate__() == state
        except ValueError as error:
            assert "damaged" in str(error) or "format" in str(error)


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (cu.CUDA_ERROR_NO_BINARY_FOR_GPU, "cubin for sm_80, and the GPU is .*sm_90"),
        (cu.CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "newer than the driver"),
    ],
)
def test_an_image_that_this_gpu_cannot_run_is_explained(fake, status, words):
    fake.fail("cuModuleLoadDataEx", status)
    with pytest.raises(cudajit.CudaError, match=words):
        build(SAXPY, arch="sm_80")["saxpy"]


def test_a_kernel_that_was_not_linked_is_not_called_missing(fake):
    program = build("__device__ void f(); __global__ void k() { f(); }", options="-rdc=true")
    fake.fail("cuModuleGetFunction", cu.CUDA_ERROR_NOT_FOUND)
    with pytest.raises(cudajit.Error, match=r"k uses code that is not in kernel\.cu"):
        program["k"]


def test_looking_up_every_kernel_takes_linear_time(monkeypatch):
    program = build("".join(f"__global__ void k{i}() {{}}\n" for i in range(100)), target="ptx")
    read, real = [], names._squeezed
    monkeypatch.setattr(names, "_squeezed", lambda name: read.append(name) or real(name))
    assert all(program.signature(f"k{i}").name == f"k{i}" for i in range(100))
    assert len(read) < 5 * 100
