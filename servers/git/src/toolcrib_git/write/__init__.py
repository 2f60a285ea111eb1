"""Operations that modify a repository."""
