from tests.integration.models.rig import Desk

desk = Desk().agent("gpt-5.4-mini")
