import io

from matplotlib.figure import Figure


def drawn(picture, model, *arguments, **options):
    figure = Figure((4, 4), dpi=40)
    ax = picture(model, *arguments, ax=figure.subplots(), **options)
    figure.savefig(io.BytesIO())
    return ax
