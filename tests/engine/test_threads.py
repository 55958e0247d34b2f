"""Whatever happens in a call, nothing hangs and BLAS keeps its setting."""

import inspect
import itertools
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import irkit
from irkit.dialects import hlo
from irkit.interpreters.engine.thread_pool import ParallelPlan, shares_of
from irkit.interpreters.reference import registry

PROGRAM = """
func.func @main(%x: tensor<600x500xf32>) -> tensor<600x500xf32> {
  %0 = stablehlo.sign %x : tensor<600x500xf32>
  %1 = stablehlo.tanh %x : tensor<600x500xf32>
  %2 = stablehlo.multiply %0, %1 : tensor<600x500xf32>
  return %2 : tensor<600x500xf32>
}
"""


def blas_threads():
    return [lib["num_threads"] for lib in threadpool_info() if "numpy" in lib["filepath"]]


@pytest.fixture(autouse=True)
def blas_keeps_its_setting():
    with threadpool_limits(2):
        before = blas_threads()
        yield
        assert blas_threads() == before


@pytest.fixture
def on_sign(monkeypatch):
    """Calls back from within the kernel of `sign`, which has no tuned form."""

    def install(callback):
        monkeypatch.setitem(registry.KERNELS, hlo.SignOp, lambda op, x: (callback(), np.sign(x))[1])

    return install


def check(compiled, value):
    result = compiled(np.full((600, 500), value, np.float32))
    np.testing.assert_allclose(result, abs(np.tanh(value)), rtol=1e-6)


@pytest.mark.usefixtures("eager_threads")
@pytest.mark.parametrize("threads", [1, 3])
def test_a_kernel_runs_on_the_threads_asked_for_with_blas_on_one(on_sign, threads):
    seen, settings = set(), set()
    on_sign(lambda: (seen.add(threading.get_ident()), settings.update(blas_threads())))
    check(irkit.parse(PROGRAM).compile(threads=threads), 0.5)
    assert len(seen) == threads
    assert settings <= {1}


def test_calls_from_several_threads_overlap_safely():
    compiled = irkit.parse(PROGRAM).compile(threads=2)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda value: check(compiled, value), np.linspace(-2, 2, 40), timeout=120))


@pytest.mark.parametrize(
    ("exception", "seen"), [(ZeroDivisionError, irkit.Error), (KeyboardInterrupt,) * 2]
)
@pytest.mark.parametrize("in_worker", [False, True])
def test_the_next_call_works_after_an_exception(on_sign, exception, seen, in_worker):
    compiled, caller = irkit.parse(PROGRAM).compile(threads=2), threading.get_ident()

    def fail():
        if (threading.get_ident() != caller) == in_worker:
            raise exception

    on_sign(fail)
    with pytest.raises(seen) as caught:
        check(compiled, 1.0)
    assert isinstance(caught.value.__cause__ or caught.value, exception)
    on_sign(lambda: None)
    check(compiled, -0.25)


def test_ctrl_c_at_any_step_of_a_call_leaves_blas_as_it_was():
    """Python delivers a signal as a function starts, so each start has its turn."""
    compiled, before = irkit.parse(PROGRAM).compile(threads=1), blas_threads()
    x, tracer = np.ones((600, 500), np.float32), sys.gettrace()
    for turn in itertools.count():
        starts = itertools.count()

        def interrupt(frame, event, argument, turn=turn, starts=starts):
            is_generator = frame.f_code.co_flags & inspect.CO_GENERATOR
            in_blas = frame.f_code.co_filename.endswith(("blas.py", "ctl.py", "contextlib.py"))
            if in_blas and not is_generator and next(starts) == turn:
                raise KeyboardInterrupt

        check(compiled, 0.5)
        sys.settrace(interrupt)
        try:
            compiled(x)
        except KeyboardInterrupt:
            assert blas_threads() == before
        else:
            break
        finally:
            sys.settrace(tracer)
    assert turn > 2


FORK = """
import os, sys, threading, numpy as np, irkit
from threadpoolctl import threadpool_info, threadpool_limits
threadpool_limits(2)
settings = lambda: [library["num_threads"] for library in threadpool_info()]
before, x = settings(), np.ones((600, 500), np.float32)
compiled = irkit.parse(sys.argv[1]).compile(threads=2)
expected, stop = compiled(x), threading.Event()
def keep_calling():
    while not stop.is_set():
        compiled(x)
other = threading.Thread(target=keep_calling)
other.start()
statuses = []
for _ in range(5):
    if (child := os.fork()) == 0:
        os._exit(int(settings() != before or not np.array_equal(compiled(x), expected)))
    statuses.append(os.waitpid(child, 0)[1])
stop.set()
other.join()
sys.exit(any(statuses))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_child_forked_during_a_call_can_call():
    subprocess.run([sys.executable, "-c", FORK, PROGRAM], check=True, timeout=120)


def test_a_thread_that_is_done_takes_the_tiles_of_one_that_is_held_up():
    done, has_started, is_relieved = [], threading.Event(), threading.Event()

    def compute(tile, share):
        if tile == 0:
            assert has_started.wait(60)
        if tile == 3:
            has_started.set()
            assert is_relieved.wait(60)
        done.append((tile, share))
        if tile == 4:
            is_relieved.set()

    shares = shares_of([range(3), range(3, 6)], lambda *at: [lambda: compute(*at)])
    ParallelPlan([shares]).run()
    assert done == [(0, 0), (1, 0), (2, 0), (5, 0), (4, 0), (3, 1)]
