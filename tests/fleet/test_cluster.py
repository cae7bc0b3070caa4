import subprocess
import sys
from pathlib import Path

CASES = Path(__file__).with_name("cluster_cases.py")


def test_jobs_on_a_ray_cluster():
    """Ray asks outside addresses for its own, and clouds' for their hardware. Here it has loopback alone."""
    alone = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    command = [*alone, sys.executable, "-m", "pytest", "-q", "--tb=short", CASES]

    done = subprocess.run(command, capture_output=True, text=True, timeout=900)

    assert done.returncode == 0, done.stdout + done.stderr
