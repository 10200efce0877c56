"""PyMySQL, which here also stands in for mysqlclient, as it does in many Django projects."""

import on_mysql

QUERIES, SLOW, check = on_mysql.QUERIES, on_mysql.SLOW, on_mysql.check
MOVED = ("pymysql", "read_next")

if __name__ == "__main__":
    import pymysql

    pymysql.install_as_MySQLdb()
    __import__("MySQLdb.cursors")
    on_mysql.exercise(pymysql)
