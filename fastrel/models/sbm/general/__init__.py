"""The general blockmodel: any pattern of links between groups, by minimum description length."""
