"""Operations that do not modify a repository."""
