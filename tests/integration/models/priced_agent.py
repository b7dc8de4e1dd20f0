from tests.integration.models.helpers import Toolbox

toolbox = Toolbox().agent("gpt-5.4-mini")
