"""What the program does on a wrong call or an unreadable file."""


def assert_error(result, *facts):
    assert result.returncode == 2, result.stderr
    assert result.stdout == "", result.stdout
    [line] = result.stderr.splitlines()
    for fact in facts:
        assert fact in line, line
