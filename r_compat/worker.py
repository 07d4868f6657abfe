"""The process that holds R. It answers pickled requests on its standard input until that closes.

It runs as a script, and imports nothing of hdfda: pandas would load the system's C++ library,
after which an R that was built with a newer one, such as conda-forge's, cannot be loaded.
"""

import os
import pickle
import sys
from typing import Any, BinaryIO

_CALLER = """function(code, path) {
  answer <- tryCatch(
    list(value = eval(str2expression(code), new.env())(readRDS(path))),
    error = function(e) list(error = conditionMessage(e))
  )
  saveRDS(answer, path, compress = FALSE)
}"""


def serve(requests: BinaryIO, answers: BinaryIO) -> None:
    """Send why R cannot start, or "" if it can; then "" as each request is done.

    A request is a function's code and an .rds file. The file brings the argument and takes back
    the answer, as rpy2 would copy raw bytes one by one.
    """

    def send(message: str) -> None:
        pickle.dump(message, answers)
        answers.flush()

    try:
        from rpy2 import rinterface

        rinterface.initr(interactive=False)
        caller: Any = rinterface.evalr(_CALLER)
    except Exception as error:  # an R that does not fit rpy2 raises any of several types
        send(str(error) or repr(error))
        return
    send("")
    while True:
        try:
            code, path = pickle.load(requests)
        except EOFError:
            return
        caller(rinterface.StrSexpVector([code]), rinterface.StrSexpVector([path]))
        send("")


if __name__ == "__main__":
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever R prints must stay out of the answers
    serve(sys.stdin.buffer, channel)
