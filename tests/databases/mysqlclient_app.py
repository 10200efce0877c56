"""mysqlclient."""

import on_mysql

QUERIES, SLOW, check = on_mysql.QUERIES, on_mysql.SLOW, on_mysql.check
MOVED = ("MySQLdb", "CursorUseResultMixIn")

if __name__ == "__main__":
    import MySQLdb.cursors

    on_mysql.exercise(MySQLdb)
