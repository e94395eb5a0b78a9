"""Where a sweep keeps its files: a folder, or an S3 prefix mirrored in a scratch folder."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyarrow import fs

from distsafe.errors import InputError


class Shelf:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def publish(self, path: Path) -> None:
        """Make a file just written in `folder` outlast this machine, where the shelf can."""

    def discard(self, path: Path) -> None:
        path.unlink()


class MirroredShelf(Shelf):
    def __init__(self, folder: Path, remote: fs.FileSystem, prefix: str) -> None:
        super().__init__(folder)
        self._remote = fs.SubTreeFileSystem(prefix, remote)
        for found in remote.get_file_info(fs.FileSelector(prefix, True, recursive=True)):
            if found.is_file:
                path = folder / Path(found.path).relative_to(prefix)
                path.parent.mkdir(parents=True, exist_ok=True)
                with remote.open_input_stream(found.path) as stream:
                    path.write_bytes(stream.read())

    def publish(self, path: Path) -> None:
        with self._remote.open_output_stream(self._key(path)) as stream:
            stream.write(path.read_bytes())

    def discard(self, path: Path) -> None:
        super().discard(path)
        self._remote.delete_file(self._key(path))

    def _key(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()


@contextmanager
def open_shelf(place: str) -> Iterator[Shelf]:
    if "://" not in place:
        yield Shelf(Path(place))
        return
    if not place.startswith("s3://"):
        raise InputError(f"Cannot keep results at {place}. Give a folder or s3://BUCKET/PREFIX.")
    with tempfile.TemporaryDirectory(prefix="distsafe-sweep-") as scratch:
        try:
            shelf = MirroredShelf(Path(scratch), *fs.FileSystem.from_uri(place))
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot read the results on S3: {error}. Check the bucket and your credentials."
            ) from None
        yield shelf
