"""What the processor is called, so that timings are used only where they were taken."""

import os
import platform
import re
import subprocess
import sys
from functools import cache
from pathlib import Path


@cache
def processor_name() -> str:
    if sys.platform == "win32":
        return os.environ.get("PROCESSOR_IDENTIFIER", "unknown")
    if sys.platform == "darwin":
        asked = subprocess.run(
            ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], capture_output=True, text=True
        )
        return asked.stdout.strip() or platform.machine()
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text().partition("\n\n")[0] if cpuinfo.exists() else ""
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", text, re.MULTILINE))
    # Virtual machines give many generations one name; the numbers tell them apart.
    numbers = [facts[key] for key in ("cpu family", "model", "CPU implementer", "CPU part") if key in facts]
    return f"{facts.get('model name', platform.machine())} {'/'.join(numbers)}".strip()
