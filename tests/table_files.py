from fasttree._cli.reading import table
from fasttree._cli.reading.source import open_source


def read_table(path, roles, options):
    with open_source(path, options) as source:
        return table.read_table(source, roles, options)
