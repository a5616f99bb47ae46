from rigs.contract import Assistant
from rigs.drivers import Context


def build_stage(stack, driver, settings, operator, ready):
    """A stage that closes with the stack. If `ready`, it is open and homed."""
    stage = driver(driver.Settings(**settings), Context("stage", operator or Assistant()))
    stack.callback(stage.close)
    if ready:
        stage.open()
        stage.home()
    return stage
