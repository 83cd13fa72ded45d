"""`edgeface prepare`."""

from edgeface.cli.flags import Config, ModelPath, WeightsDir


def prepare(model: ModelPath = None, weights_dir: WeightsDir = None, config: Config = None) -> None:
    """Fetch and prepare the weights now, rather than on first use."""
    from edgeface.model.file import Model
    from edgeface.settings import load_settings
    from edgeface.vision.networks import Networks
    from edgeface.vision.weights import weights_for

    settings = load_settings(config, model=model, weights_dir=weights_dir)
    chosen, networks = Model(settings.model), Networks(settings)
    wanted = weights_for(chosen.face_space, chosen.detector, settings.liveness != "off")
    networks.prepare(wanted)
    for weights in wanted:
        networks.open(weights)
        print(f"Ready: {weights.file}")
