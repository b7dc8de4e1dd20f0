"""Which parts of a server's text are hidden."""

from runkeel.masking import SecretMask


def test_a_secret_is_starred_out_whole_in_pieces_and_escaped():
    mask = SecretMask(["pin", "Bearer ab/cd+efgh", "theme=dark; session=0123456789"])
    text = r"pin, ab/cd+efgh, ab\/cd+efgh, ab%2Fcd%2Befgh, 0123456789, dark"
    assert mask.star_out(text) == "***, **********, ***********, **************, **********, dark"


def test_of_a_value_that_may_be_harmless_only_long_pieces_are_hidden():
    mask = SecretMask(may_hold_secrets=["blue", "Token abc=defg"])
    assert mask.redact("team blue sent Token abc=defg") == "team blue sent Token [secret]"
