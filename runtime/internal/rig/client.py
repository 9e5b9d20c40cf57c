"""A real Client, c, that runs each line of JSON that it reads, and answers with the last expression."""

import ast
import json
import sys
import time
import warnings

import distributed

# Simulated workers have no packages.
warnings.simplefilter("ignore", distributed.versions.VersionMismatchWarning)
address, folder = sys.argv[1:]
security = distributed.Security(
    tls_ca_file=f"{folder}/ca",
    tls_client_cert=f"{folder}/certificate",
    tls_client_key=f"{folder}/key",
    require_encryption=True,
)


def connect():
    return distributed.Client(address, security=security, timeout=120)


def seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


scope = {
    "c": connect(),
    "connect": connect,
    "seconds": seconds,
    "wait": distributed.wait,
}
for line in sys.stdin:
    program = ast.parse(json.loads(line))
    ends_in_value = isinstance(program.body[-1], ast.Expr)
    last = ast.unparse(program.body.pop()) if ends_in_value else "None"
    exec(compile(program, "<test>", "exec"), scope)
    print(json.dumps(eval(last, scope), default=repr), flush=True)
