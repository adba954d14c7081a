"""The assortative blockmodel: communities within communities, each part of a graph divided by itself."""
