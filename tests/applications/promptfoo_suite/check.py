def get_assert(output, context):
    return 1 / len(output)
