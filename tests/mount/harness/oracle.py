"""A local directory as the judge of what a filesystem should do."""

import functools
import inspect

from . import tree


def like_local(scenario):
    """Makes a test of `scenario(root, ...)`.

    It runs in a local directory, which proves its assertions, and then in a mount. Both must
    return the same and leave the same tree, which must also reach the bricks and last a remount.
    """
    @functools.wraps(scenario)
    def test(volume, local, **arguments):
        expected = scenario(local, **arguments)
        assert scenario(volume.path, **arguments) == expected
        tree.assert_same(volume.verify(), tree.snapshot(local), tree.CONTENT,
                         "against a local directory")

    # pytest finds fixtures by the signature.
    names = ["volume", "local", *list(inspect.signature(scenario).parameters)[1:]]
    test.__signature__ = inspect.Signature(
        [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names])
    return test
