"""Sentence-LDA and LDA by collapsed Gibbs sampling."""
