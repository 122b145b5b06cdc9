# Sourced by the training launchers, which then call `launch COMMAND [key=value ...]`.
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"

# Values travel by interpolation, so that spaces, commas and quotes in a path need no escaping.
launch() {
    local command=$1 validation="" name
    shift
    # A launcher may name Megatron itself, where the first look at the command line could not see it.
    [[ $* != *=megatron* || $GOLF_ARGUMENTS == *=megatron* ]] || find_python "$@"
    for name in TEST_FILE ${VALIDATION_VARIABLES:-}; do
        [ -z "${!name:-}" ] || validation="$validation${validation:+,}'\${oc.env:$name}'"
    done
    [ -z "$validation" ] || set -- "data.val_files=[$validation]" "$@"
    [ -z "${TRAIN_FILE:-}" ] || set -- 'data.train_files=${oc.env:TRAIN_FILE}' "$@"
    [ -z "${MODEL_PATH:-}" ] || set -- 'actor_rollout_ref.model.path=${oc.env:MODEL_PATH}' "$@"
    [ -z "${WANDB_API_KEY:-}${WANDB_MODE:-}" ] || set -- 'trainer.logger=[console,wandb]' "$@"
    [ "${USE_MEGATRON:-}" != 1 ] || set -- model_engine=megatron "$@"
    exec "$PYTHON" -m golf "$command" "$@"
}
