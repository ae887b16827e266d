# The dissertation's sizes and repeats
{}
