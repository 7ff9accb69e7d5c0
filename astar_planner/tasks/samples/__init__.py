"""Two small tasks, written for this project. The courier's places are on the sample office map."""

from pathlib import Path

COURIER_DOMAIN = Path(__file__).with_name("courier.pddl")
COURIER_PROBLEM = Path(__file__).with_name("courier_round.pddl")
OFFICE_PLACES = Path(__file__).with_name("office_places.yaml")
ARM_DOMAIN = Path(__file__).with_name("arm.pddl")
ARM_PROBLEM = Path(__file__).with_name("arm_kit.pddl")
