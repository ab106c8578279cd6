"""fetch_headers.py SPEC PART FOLDER: makes FOLDER of one folder of a conda-forge package."""

import asyncio
import sys
import tempfile
from pathlib import Path

from rattler import Client, Gateway
from rattler.package_streaming import download_and_extract


async def fetch(spec: str, part: str, folder: Path) -> None:
    # Headers are the same on every platform.
    found = await Gateway().query(["conda-forge"], ["linux-64", "noarch"], [spec], recursive=False)
    records = [record for source in found for record in source]
    if not records:
        sys.exit(f"conda-forge has no {spec}")
    newest = max(records, key=lambda record: record.build_number)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as work:
        await download_and_extract(Client(), newest.url, Path(work), newest.sha256)
        Path(work, part).rename(folder)


if __name__ == "__main__":
    asyncio.run(fetch(sys.argv[1], sys.argv[2], Path(sys.argv[3])))
