"""Windows' `timeout [/t] SECONDS [/nobreak]`, which Wine 8 lacks."""

import re
import sys
import time

if __name__ == "__main__":
    given = re.fullmatch(
        r"(?:/nobreak )?(?:/t[ :])?(-1|\d{1,5})(?: /nobreak)?", " ".join(sys.argv[1:]).lower()
    )
    if given is None:
        sys.exit("ERROR: Invalid syntax. Type timeout /t SECONDS.")
    time.sleep(max(0, int(given[1])))  # -1 waits for a key, which the reader presses
