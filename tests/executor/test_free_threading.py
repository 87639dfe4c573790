"""Python without the GIL."""

import sysconfig

import pytest

from support.processes import run_script


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this build has a GIL")
def test_importing_leaves_the_gil_off():
    output = run_script("""
        import sys, fastexec, fastexec.futures
        with fastexec.ProcessExecutor(1) as executor:
            in_worker = executor.submit(lambda token: sys._is_gil_enabled()).result()
        print(sys._is_gil_enabled(), in_worker)
    """)
    assert output == "False False"
