"""The paper's scheme: the protocol of Section IV-C, with a double DQN in each UE."""

from typing import ClassVar, Self

from pydantic import model_validator

from iabsim.iab.agents.ddqn import Ddqn, DdqnTeam
from iabsim.iab.agents.game import Game
from iabsim.iab.nodes.network import Network
from iabsim.iab.scenario.recipes import QNetworkKind, require_priceable
from iabsim.iab.schemes.maddqn.agent import UeAgent
from iabsim.iab.schemes.maddqn.game import PaperGame
from iabsim.iab.schemes.maddqn.scheme import PaperProtocol
from iabsim.iab.schemes.maddqn.steady import SteadyGame
from iabsim.system.scheme import shared


class PaperDdqn(Ddqn, UeAgent):
    def __init__(self, team: DdqnTeam, ue: int) -> None:
        super().__init__(team, ue)
        self.fingerprint = team.game.state(False)["fingerprints"][ue].tolist()

    @staticmethod
    def game(network: Network, options: Maddqn.Options) -> Game:
        is_steady = options.network == "auto" and not options.block_price
        return (SteadyGame if is_steady else PaperGame)(network, options)


class Maddqn(PaperProtocol):
    """Each UE takes the SBS and the blocks with its highest Q-value, unless it prices blocks."""

    class Options(PaperProtocol.Options):
        network: QNetworkKind = shared("training.network")
        block_price: bool = shared("training.block_price")

        @model_validator(mode="after")
        def _check_together(self) -> Self:
            require_priceable(self.network, self.block_price, "")
            return self

    agents: ClassVar = {"ue": PaperDdqn}
    plays_in_lanes = True
