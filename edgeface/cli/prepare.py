"""`edgeface prepare`."""

from edgeface.cli.flags import Config, ModelPath, WeightsDir


def prepare(model: ModelPath = None, weights_dir: WeightsDir = None, config: Config = None) -> None:
    """Fetch, check and prepare the weights, and find how they run fastest on this machine."""
    from edgeface.model.file import Model
    from edgeface.settings import load_settings
    from edgeface.vision.networks import Networks
    from edgeface.vision.options import VisionOptions
    from edgeface.vision.spaces import face_space
    from edgeface.vision.timing import keep_fastest, time_network

    settings = load_settings(config, model=model, weights_dir=weights_dir)
    chosen, options = Model(settings.model), settings.only(VisionOptions)
    space = face_space(chosen.face_space)
    wanted = space.needs(chosen.detector, options.liveness != "off")
    Networks(options).prepare(wanted)
    if space.weights:
        fastest = keep_fastest(time_network(space, options), options)
        print(
            f"The face network is fastest here as {fastest.tuning.precision} with "
            f"{fastest.tuning.threads} of the cores: {fastest.seconds * 1000:.1f} ms."
        )
    networks = Networks(options)
    for weights in wanted:
        networks.open(weights)
        print(f"Ready: {weights.file} as {networks.path(weights)}")
