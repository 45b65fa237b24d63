"""Mending the commonest fault in frontmatter: a line of prose that YAML needs in quotes."""

from harness.base import yaml_reader, yaml_writer
from harness.base.errors import UnreadableError
from harness.formats import frontmatter

# Only these are surely prose. Any other value that will not parse may be a broken list or mapping.
_PROSE_KEYS = ("title", "description", "name", "type", "summary", "compatibility")


def with_values_quoted(text: str, name: str) -> str | None:
    """The file with such values quoted and all else as it was; None where that does not make it valid."""
    header, _ = frontmatter.split(text)
    if header is None:
        return None
    before = frontmatter.parse(text, name)
    blocks = []
    for key, block in yaml_reader.blocks(header):
        try:
            yaml_reader.load_mapping(block, name)
        except UnreadableError:
            block = yaml_writer.dump({key: before.fields.get(key)}) if key in _PROSE_KEYS else block
        blocks.append(block)
    mended = text.replace(header, "".join(blocks), 1)
    return mended if before.problem and frontmatter.parse(mended, name) == before._replace(problem="") else None
